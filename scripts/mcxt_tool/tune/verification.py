"""Runs the job with the rules and without, and says whether they are worth having."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..compare.figures import figures
from ..compare.measure import Outcome, Runner
from ..compare.service import ending
from ..comparison import BRIEF, CPU, MEAN, MIB, PEAK, SETTLED, UNSETTLED, Figure, Quantity, Run
from ..errors import CommandError, ExitStatus

GOALS = {"settled": SETTLED, "mean": MEAN, "peak": PEAK}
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

    def before(self, quantity: Quantity) -> Figure | None:
        return figures(self.auto, self.auto).get(quantity.key)

    def after(self, quantity: Quantity) -> Figure | None:
        return figures(self.tuned, self.auto).get(quantity.key)

    def table(self) -> str:
        rows = [("", "auto", "with the rules", "ratio")]
        rows.append(("-" * 12, "-" * 13 + ":", "-" * 13 + ":", "-" * 6 + ":"))
        for quantity in (*GOALS.values(), CPU):
            before, after = self.before(quantity), self.after(quantity)
            if before and after:
                title = f"{quantity.title.split()[0]}, {quantity.unit}"
                ratio = after.mark or f"{after.ratio:.2f}"
                rows.append((title, _cell(before, quantity), _cell(after, quantity), ratio))
        return "\n".join(f"| {a:12} | {b:>14} | {c:>14} | {d:>7} |" for a, b, c, d in rows)

    def gain(self, goal: str) -> float:
        """In bytes, be it by chance or not."""
        before, after = self.before(GOALS[goal]), self.after(GOALS[goal])
        return before.median - after.median if before and after else 0

    def objection(self, goal: str) -> str | None:
        before, after = self.before(GOALS[goal]), self.after(GOALS[goal])
        if not before or not after or after.ratio is None or after.doubt == BRIEF:
            return "the runs are too short to measure"
        if loss := self._loss(goal):
            return loss
        if after.ratio > 1 - LEAST_GAIN:
            objection: str | None = f"the change in {goal} memory is within the noise"
        else:
            objection = self._doubt(goal, before, after)
        # A rest too short to count as one may still show a real gain, if the mean bears it out.
        if after.doubt == UNSETTLED and (objection or not self._lowers_mean()):
            return (
                "settled memory may show only the teardown, since it did not hold still before "
                "the exit. Give --goal mean or --goal peak"
            )
        return objection

    def _loss(self, goal: str) -> str | None:
        for name, quantity in GOALS.items():
            figure = self.after(quantity)
            allowed = 1 + (LEAST_GAIN if name == goal else MOST_LOSS)
            if figure and figure.ratio and not figure.mark and figure.ratio > allowed:
                return f"they make {name} memory {figure.ratio - 1:.0%} worse"
        return None

    def _lowers_mean(self) -> bool:
        mean = self.after(MEAN)
        return bool(mean and mean.ratio and mean.ratio <= 1 - LEAST_GAIN)

    def _doubt(self, goal: str, before: Figure, after: Figure) -> str | None:
        gain, runs = before.median - after.median, len(self.auto)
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
        before, after = figures(self.auto, self.auto), figures(self.tuned, self.auto)
        old, new = (each[GOALS[goal].key].median / MIB for each in (before, after))
        return (
            f"{goal.title()} memory went from {old:.1f} to {new:.1f} MiB, "
            f"{_cost(before[CPU.key], after[CPU.key])}, in {len(self.auto)} runs each."
        )


def _cost(before: Figure, after: Figure) -> str:
    if after.doubt or after.ratio is None:
        return f"with CPU time {CPU.digits(after.median)} s against {CPU.digits(before.median)} s"
    if after.is_same:
        return "with CPU time the same within the noise"
    return f"for {abs(after.ratio - 1):.0%} {'more' if after.ratio > 1 else 'less'} CPU time"


def _cell(figure: Figure, quantity: Quantity) -> str:
    return f"{quantity.digits(figure.median)} ±{quantity.digits(figure.spread)}"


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
