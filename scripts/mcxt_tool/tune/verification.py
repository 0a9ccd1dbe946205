"""Runs the job with the rules and without, and says whether they are worth having."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..compare.figures import figures
from ..compare.measure import Outcome, Runner
from ..compare.service import ending
from ..comparison import MIB, Figure, Run
from ..errors import CommandError, ExitStatus

GOALS = {"settled": "settled_bytes", "mean": "mean_bytes", "peak": "peak_bytes"}
LEAST_GAIN = 0.02
MOST_LOSS = 0.03
# A few runs show only part of the spread that many would.  So a gain must be this many times the
# spread of two runs each, half as many times that of three, and so on down to once.
SPREADS_FOR_TWO_RUNS = 6
# Runs can agree by luck, so their spread is taken to be at least this share of the figure.
LEAST_SPREAD = 0.01


@dataclass
class Trial:
    auto: list[Run] = field(default_factory=list)
    tuned: list[Run] = field(default_factory=list)

    def figure(self, key: str) -> Figure | None:
        return figures(self.tuned, self.auto).get(key)

    def table(self) -> str:
        rows = [("", "auto", "with the rules", "ratio")]
        for name, key in [*GOALS.items(), ("cpu", "cpu_seconds")]:
            before, after = figures(self.auto, self.auto).get(key), self.figure(key)
            if before and after:
                title, unit = ("CPU, s", 1) if name == "cpu" else (f"{name.title()}, MiB", MIB)
                rows.append((title, _cell(before, unit), _cell(after, unit), _ratio(after)))
        rows.insert(1, ("-" * 12, "-" * 13 + ":", "-" * 13 + ":", "----:"))
        return "\n".join(f"| {a:12} | {b:>14} | {c:>14} | {d:>5} |" for a, b, c, d in rows)

    def gain(self, goal: str) -> float:
        """In bytes, be it by chance or not."""
        before, after = figures(self.auto, self.auto).get(GOALS[goal]), self.figure(GOALS[goal])
        return before.median - after.median if before and after else 0

    def objection(self, goal: str) -> str | None:
        after = self.figure(GOALS[goal])
        if after is None or after.ratio is None:
            return "the runs are too short to measure"
        for name, key in GOALS.items():
            figure = self.figure(key)
            allowed = 1 + (LEAST_GAIN if name == goal else MOST_LOSS)
            if figure and figure.ratio and not figure.is_same and figure.ratio > allowed:
                return f"they make {name} memory {figure.ratio - 1:.0%} worse"
        if after.ratio > 1 - LEAST_GAIN:
            return f"the change in {goal} memory is within the noise"
        return self._doubt(goal, after)

    def _doubt(self, goal: str, after: Figure) -> str | None:
        before, runs = figures(self.auto, self.auto)[GOALS[goal]], len(self.auto)
        gain = self.gain(goal)
        spread = max(before.high - before.low, after.high - after.low)
        spreads = max(SPREADS_FOR_TWO_RUNS / (runs - 1), 1)
        needed = spreads * max(spread, LEAST_SPREAD * before.median)
        if gain > needed:
            return None
        advice = ". A larger --budget takes more runs" if spreads > 1 else ""
        return (
            f"their gain could be chance. {goal.title()} memory fell by {gain / MIB:.1f} MiB, "
            f"but like runs differ by {spread / MIB:.1f} MiB, and with {runs} runs each it takes "
            f"{needed / MIB:.1f} MiB to be sure{advice}"
        )

    def summary(self, goal: str) -> str:
        """For a trial that has no objection."""
        before = figures(self.auto, self.auto)[GOALS[goal]].median
        after = figures(self.tuned, self.auto)
        cpu = after["cpu_seconds"]
        cost = (
            "with CPU time the same within the noise"
            if cpu.is_same or cpu.ratio is None
            else f"for {abs(cpu.ratio - 1):.0%} {'more' if cpu.ratio > 1 else 'less'} CPU time"
        )
        return (
            f"{goal.title()} memory went from {before / MIB:.1f} to "
            f"{after[GOALS[goal]].median / MIB:.1f} MiB, {cost}, in {len(self.auto)} runs each."
        )


def _cell(figure: Figure, unit: int) -> str:
    digits = 2 if unit == 1 else 1
    return f"{figure.median / unit:.{digits}f} ±{(figure.high - figure.low) / 2 / unit:.{digits}f}"


def _ratio(figure: Figure) -> str:
    return "same" if figure.is_same or figure.ratio is None else f"{figure.ratio:.2f}"


def run_pair(
    trial: Trial, runner: Runner, environment: Mapping[str, str], rules: str, reference: Outcome
) -> None:
    """`reference` is the recorded run, whose ending the others must share."""
    turns = [
        ("auto", trial.auto, environment),
        ("the rules", trial.tuned, {**environment, "MCXT_RULES_FILE": rules}),
    ]
    for name, runs, settings in turns:
        outcome = runner.run(name, settings, label=f"Verifying, run {len(runs) + 1} with {name}")
        if reference.failure:
            failure = _deviation_from_killed(outcome, reference, trial)
        else:
            failure = outcome.deviation_from(reference, "the recorded run")
        if failure:
            raise CommandError(f"with {name} the command {failure}", ExitStatus.RUN_FAILED)
        runs.append(outcome.run)


def _deviation_from_killed(outcome: Outcome, reference: Outcome, trial: Trial) -> str | None:
    """A job may be killed again, or finish.  It may not be killed only when it has the rules."""
    has_rules = len(trial.auto) > len(trial.tuned)
    expected = trial.auto[-1].status if has_rules else reference.run.status
    return None if outcome.run.status in (0, expected) else ending(outcome.run.status)
