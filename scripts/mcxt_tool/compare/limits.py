"""--fail-above and --fail-below: the ratios that the shim's contenders must keep to."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .. import arguments
from ..comparison import (
    CPU,
    FAULTS,
    MEAN,
    PEAK,
    SETTLED,
    SYSTEM,
    UNSETTLED,
    WALL,
    Comparison,
    Contender,
    Quantity,
    load_quantity,
)
from ..errors import CommandError
from .figures import LEAST_SECONDS

BY_NAME = {
    "peak": PEAK,
    "mean": MEAN,
    "settled": SETTLED,
    "cpu": CPU,
    "wall": WALL,
    "system": SYSTEM,
    "faults": FAULTS,
}
MEMORY = (PEAK, MEAN, SETTLED)


@dataclass(frozen=True)
class Limit:
    name: str | None  # in lower case; None for memory as a whole
    ratio: float
    side: str  # "above" or "below": where a ratio fails

    @property
    def option(self) -> str:
        return f"--fail-{self.side}"

    def is_breached_by(self, ratio: float) -> bool:
        return ratio > self.ratio if self.side == "above" else ratio < self.ratio


def parse(text: str, side: str = "above") -> Limit:
    name, equals, ratio = text.lower().rpartition("=")
    # The table writes a ratio as 0.80x.
    return Limit(name if equals else None, arguments.positive(ratio.removesuffix("x")), side)


def parse_floor(text: str) -> Limit:
    return parse(text, "below")


def check(limits: Sequence[Limit], load_names: Collection[str]) -> None:
    """The names that a limit may have are known only once all the options are."""
    known = _named(load_names)
    for limit in limits:
        if limit.side == "below" and limit.name not in known.keys() - BY_NAME:
            raise CommandError("--fail-below takes NAME=RATIO, with the name of a --figure")
        if limit.name is not None and limit.name not in known:
            raise CommandError(f"{limit.option}: {limit.name!r} is not one of {', '.join(known)}")


def breaches(comparison: Comparison, names: Collection[str], limits: Sequence[Limit]) -> list[str]:
    known = _named(comparison.service.figure_patterns if comparison.service else ())
    baseline = next(each for each in comparison.contenders if each.name == comparison.baseline)
    return [
        f"{limit.option}: the {quantity.name} of {each.name} {text}"
        for each in comparison.contenders
        if each.name in names
        for limit in limits
        for quantity in (_memory(each) if limit.name is None else [known[limit.name]])
        if (text := _breach(quantity, each, baseline, limit))
    ]


def waivers(comparison: Comparison, names: Collection[str], limits: Sequence[Limit]) -> list[str]:
    """A check that passes must say what it did not look at."""
    named = {limit.name for limit in limits}
    if None not in named or "settled" in named:
        return []
    return [
        f"--fail-above: the {SETTLED.name} of {each.name} is not checked, since memory did not "
        "hold still before the exit; settled=RATIO checks it all the same"
        for each in comparison.contenders
        if each.name in names and SETTLED not in _memory(each)
    ]


def _named(load_names: Iterable[str]) -> dict[str, Quantity]:
    return BY_NAME | {name.lower(): load_quantity(name) for name in load_names}


def _memory(contender: Contender) -> Iterator[Quantity]:
    """A teardown is held against a contender only by a limit that asks for it by name."""
    for quantity in MEMORY:
        figure = contender.figures.get(quantity.key)
        if figure is None or figure.doubt != UNSETTLED:
            yield quantity


def _breach(quantity: Quantity, own: Contender, baseline: Contender, limit: Limit) -> str | None:
    figure, base = own.figures.get(quantity.key), baseline.figures.get(quantity.key)
    bound = f"{limit.side} {limit.ratio:g}x"
    if figure is None or base is None:
        return "could not be compared, so it does not pass"
    # System time is an estimate from clock ticks, of which a few more or less are chance.
    is_noise = (
        quantity == SYSTEM and figure.doubt and abs(figure.median - base.median) < LEAST_SECONDS
    )
    if figure.is_same or is_noise:
        text = f"is no different from the baseline's, which is {bound}"
        return text if limit.is_breached_by(1) else None
    if not limit.is_breached_by(math.inf if figure.ratio is None else figure.ratio):
        return None
    if figure.ratio is None:
        return f"is {figure.median:g} where the baseline's is 0, so {bound}"
    if figure.doubt:
        return f"is {bound} the baseline's, though the runs are too {figure.doubt} to say how far"
    return f"is {figure.ratio:.3f}x the baseline's, {bound}"
