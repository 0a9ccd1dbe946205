"""A contender's runs as figures, and when two figures count as different."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from ..comparison import (
    BRIEF,
    MEAN,
    PEAK,
    QUANTITIES,
    SETTLED,
    TIMES,
    UNSETTLED,
    Figure,
    Quantity,
    Run,
    load_quantity,
)

# The kernel tells user from system time at clock ticks, up to 10 ms apart, and the end of a run is
# noticed at a sample.  To divide by a time of only a few of either would magnify that error.
LEAST_SECONDS = 0.1
# In a shorter run, one sample more or less at the start moves the mean by over 5%.
LEAST_SAMPLES = 20
# A change by this share of the peak is no noise.
RISE = 0.02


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
            doubt=_doubt(
                quantity, [*runs, *baseline], min(median, base_median if base else median)
            ),
        )
    return result


def _doubt(quantity: Quantity, runs: Sequence[Run], lesser_median: float) -> str | None:
    """`runs` are those on both sides of the ratio."""
    if quantity == SETTLED and any(run.held_still is False for run in runs):
        return UNSETTLED
    short = [run for run in runs if len(run.samples) < LEAST_SAMPLES]
    if (quantity == MEAN and short) or (quantity == PEAK and any(map(_may_miss_peak, short))):
        return BRIEF
    if quantity in TIMES and lesser_median < LEAST_SECONDS:
        return BRIEF
    return None


def _may_miss_peak(run: Run) -> bool:
    """
    Whether memory was still climbing at the last sample, and nothing higher is known.

    The kernel's mark at the exit would tell, but is of use only for a process that outgrew ours.
    """
    if run.peak_bytes is None or len(run.samples) < 2:
        return False
    *_, before, last = run.samples
    noise = run.peak_bytes * RISE
    return last.bytes - before.bytes > noise >= run.peak_bytes - last.bytes


def _values(runs: Sequence[Run], quantity: Quantity) -> list[float]:
    """Empty unless every run measured it."""
    values = [value for run in runs if (value := run.value(quantity)) is not None]
    return values if len(values) == len(runs) else []
