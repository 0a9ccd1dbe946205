"""From a recorded run to the rules that are worth trying."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from .. import console
from .recording import RecordedRun, Recording
from .replayer import Pinned, Replayer, UnreadableRecordingError, replaying
from .search import Plan, Search
from .selection import Rule, choose_rules, plan_of
from .sites import Site, describe

MOST_PROGRAMS = 3
MOST_WEIGHED = 8  # of each program's recordings
# Rules for a smaller gain than either of these could not be told from noise.
LEAST_GAIN = 0.03
LEAST_GAIN_BYTES = 256 * 1024
# How many stray bytes a rule may take in: the first that keeps this share of the gain is used.
TOLERANCES = (0.1, 0.01, 0.0)
KEPT_GAIN = 0.95
# A rule is dropped if the rest do within this much as well.
RULE_WORTH = 0.004
COHORT = "cohort"


@dataclass(frozen=True)
class Proposal:
    program: str
    rules: list[Rule]
    sites: Mapping[int, Site]
    before: Pinned
    after: Pinned
    is_learned: bool  # by auto, in the recorded run


def propose(
    run: RecordedRun, tool: str, goal: str, may_go_on: Callable[[str], bool]
) -> list[Proposal]:
    """Each program is judged by one recording: its workers share their sites."""
    programs: dict[str, list[Recording]] = {}
    for recording in run.recordings:
        programs.setdefault(recording.ledger.program, []).append(recording)
    proposals = []
    for recordings in list(programs.values())[:MOST_PROGRAMS]:
        recording = _heaviest(recordings[:MOST_WEIGHED], tool, run.settled_at, goal)
        try:
            with replaying(tool, recording.path, run.settled_at) as replayer:
                proposals.append(_propose_for(recording, replayer, goal, may_go_on))
        except UnreadableRecordingError as error:
            console.say(f"leaving out {recording.ledger.program}: {error}")
    return [proposal for proposal in proposals if proposal]


def _heaviest(recordings: list[Recording], tool: str, settled_at: float, goal: str) -> Recording:
    """Recordings stop growing once they are full, so their size does not tell."""

    def weight(recording: Recording) -> float:
        with (
            suppress(UnreadableRecordingError),
            replaying(tool, recording.path, settled_at) as replayer,
        ):
            return float(getattr(replayer.replay(["auto"], [0] * replayer.cell_count), goal))
        return 0

    return max(recordings, key=weight) if len(recordings) > 1 else recordings[0]


def _propose_for(
    recording: Recording, replayer: Replayer, goal: str, may_go_on: Callable[[str], bool]
) -> Proposal | None:
    program = recording.ledger.program
    search = Search(replayer, goal, lambda state: may_go_on(f"{program}, {state}"))
    plan = search.run()
    if not plan:
        return None
    sites = describe(recording.ledger, {cell.site for cell in search.cells})
    rules = _pruned(search, _faithful_rules(search, plan, sites), may_go_on)
    after = search.pinned(plan_of(rules))
    gain = 1 - search.cost(after)
    if gain < LEAST_GAIN or gain * getattr(search.before, goal) < LEAST_GAIN_BYTES:
        return None
    return Proposal(program, rules, sites, search.before, after, _is_learned(recording, rules))


def _is_learned(recording: Recording, rules: list[Rule]) -> bool:
    """The cohort's arena is made only when a later burst comes to use it."""
    ledger = recording.ledger
    cells = [cell for rule in rules for cell in rule.cells]
    learned = [cell for cell in cells if ledger.sites[cell.site].lesson.in_cohort]
    has_cohort = any(arena.name == COHORT and not arena.rule for arena in ledger.arenas.values())
    return has_cohort and 2 * sum(c.at_top for c in learned) > sum(c.at_top for c in cells)


def _gain(search: Search, plan: Plan) -> float:
    return 1 - search.cost(search.pinned(plan))


def _faithful_rules(search: Search, plan: Plan, sites: Mapping[int, Site]) -> list[Rule]:
    """Looser rules are fewer, and likelier to suit another input."""
    wanted = KEPT_GAIN * _gain(search, plan)
    for tolerance in TOLERANCES:
        rules = choose_rules(plan, search.cells, sites, tolerance)
        if _gain(search, plan_of(rules)) >= wanted:
            break
    return rules


def _pruned(search: Search, rules: list[Rule], may_go_on: Callable[[str], bool]) -> list[Rule]:
    """The smallest are tried first."""
    gain = _gain(search, plan_of(rules))
    for rule in sorted(rules, key=lambda rule: sum(cell.at_top for cell in rule.cells)):
        if not may_go_on(f"{len(rules)} rules"):
            break
        rest = [other for other in rules if other is not rule]
        if (gain_without := _gain(search, plan_of(rest))) > gain - RULE_WORTH:
            rules, gain = rest, gain_without
    return rules
