"""Tells the user why rules that were tried are not written."""

from __future__ import annotations

from collections.abc import Sequence

from .proposal import Proposal
from .verification import Trial

# The replay's gain is over an `auto` that does not learn.  With no more than this share of it left
# for the rules, the real one has caught up.
LEFT_TO_RULES = 0.2


def refusal(proposals: Sequence[Proposal], trial: Trial, goal: str, objection: str) -> str:
    sentences = [f"No rules: those that did best in the replay were tried, and {objection}."]
    if _has_auto_caught_up(proposals, trial, goal):
        sentences.append(
            "auto already gets all or most of what they would: it learns to keep these objects "
            "together."
        )
        if goal != "mean" and not trial.objection("mean"):
            sentences.append(
                "Only rules act in the first burst, and these did lower mean memory: "
                "give --goal mean to tune for that."
            )
    return " ".join(sentences)


def _has_auto_caught_up(proposals: Sequence[Proposal], trial: Trial, goal: str) -> bool:
    promised: float = sum(getattr(p.before, goal) - getattr(p.after, goal) for p in proposals)
    return all(p.is_learned for p in proposals) and trial.gain(goal) <= LEFT_TO_RULES * promised
