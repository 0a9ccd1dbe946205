"""A contender's runs as figures, and when two figures count as different."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from ..comparison import (
    BRIEF,
    CPU,
    MEAN,
    QUANTITIES,
    SETTLED,
    SYSTEM,
    UNSETTLED,
    WALL,
    Figure,
    Quantity,
    Run,
    load_quantity,
)

# The kernel tells user from system time at clock ticks, up to 10 ms apart, and the end of a run is
# noticed at a sample.  To divide by a time of only a few of either would magnify that error.
LEAST_SECONDS = 0.1
# In a shorter run, one sample more or less at the start moves the mean by over 5%.
LEAST_SAMPLES_FOR_MEAN = 20


def figures(runs: Sequence[Run], baseline: Sequence[Run]) -> dict[str, Figure]:
    """For the baseline itself, give the same object twice."""
    result = {}
    reported = map(load_quantity, runs[0].load_figures if runs else ())
    for quantity in (*QUANTITIES, *reported):
        values, base = _values(runs, quantity), _values(baseline, quantity)
        if not values:
            continue
        median, base_median = statistics.median(values), statistics.median(base or [0])
        overlaps = bool(base) and min(values) <= max(base) and min(base) <= max(values)
        result[quantity.key] = Figure(
            median=median,
            low=min(values),
            high=max(values),
            ratio=median / base_median if base_median else None,
            is_same=overlaps and runs is not baseline,
            doubt=_doubt(quantity, [*runs, *baseline], min(median, base_median or median)),
        )
    return result


def _doubt(quantity: Quantity, runs: Sequence[Run], lesser_median: float) -> str | None:
    """`runs` are those on both sides of the ratio."""
    if quantity == SETTLED and any(run.held_still is False for run in runs):
        return UNSETTLED
    if quantity == MEAN and any(len(run.samples) < LEAST_SAMPLES_FOR_MEAN for run in runs):
        return BRIEF
    if quantity in (CPU, WALL, SYSTEM) and lesser_median < LEAST_SECONDS:
        return BRIEF
    return None


def _values(runs: Sequence[Run], quantity: Quantity) -> list[float]:
    """Empty unless every run measured it."""
    values = [value for run in runs if (value := run.value(quantity)) is not None]
    return values if len(values) == len(runs) else []
