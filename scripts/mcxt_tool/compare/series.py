"""A run's memory over time: its summary, and a copy of bounded length."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ..comparison import MIB, Sample

# "Settled" is the median of these, because the very last may catch a program half torn down.
SETTLED_SAMPLES = 5
# A batch job's last samples usually show its teardown, at whatever point they happened to fall.
# They stand for a settled heap only if memory stayed near them for a while.  A longer job has
# longer pauses in its teardown, so the while is a share of the run, within bounds.
STILL_SHARE_OF_RUN = 0.05
LEAST_STILL_SECONDS = 0.5
MOST_STILL_SECONDS = 5.0
# Below that share, so that memory which grows or shrinks throughout the run does not pass.
STILL_TOLERANCE = 0.02
LEAST_STILL_TOLERANCE_BYTES = MIB
MOST_SAMPLES_KEPT = 500
# A day's run must not fill our own memory.
MOST_SAMPLES_HELD = 100_000


class Memory(NamedTuple):
    peak: int
    mean: int
    settled: int


class Series:
    def __init__(self) -> None:
        self.count = 0
        self.samples: list[Sample] = []
        self._area = 0.0

    def add(self, sample: Sample) -> None:
        if self.samples:
            last = self.samples[-1]
            self._area += (last.bytes + sample.bytes) / 2 * (sample.seconds - last.seconds)
        if len(self.samples) == MOST_SAMPLES_HELD:
            older = slice(-SETTLED_SAMPLES)
            self.samples[older] = thin(self.samples[older], MOST_SAMPLES_HELD // 2)
        self.samples.append(sample)
        self.count += 1

    def summary(self, largest_rss: int) -> Memory | None:
        """None if there are too few samples."""
        samples = self.samples
        if len(samples) < SETTLED_SAMPLES:
            return None
        return Memory(
            peak=max(largest_rss, max(sample.bytes for sample in samples)),
            mean=round(self._area / (samples[-1].seconds - samples[0].seconds)),
            settled=statistics.median_low(sample.bytes for sample in samples[-SETTLED_SAMPLES:]),
        )

    def has_held_still(self, settled: int) -> bool:
        """Whether memory was near `settled` for a while before the end."""
        # The median passes over this many last samples, so they may be anywhere.
        *_, last = samples = self.samples[: -(SETTLED_SAMPLES // 2)]
        wanted = last.seconds * STILL_SHARE_OF_RUN
        wanted = min(max(wanted, LEAST_STILL_SECONDS), MOST_STILL_SECONDS)
        tolerance = max(settled * STILL_TOLERANCE, LEAST_STILL_TOLERANCE_BYTES)
        near = itertools.takewhile(
            lambda sample: abs(sample.bytes - settled) <= tolerance, reversed(samples)
        )
        return any(last.seconds - sample.seconds >= wanted for sample in near)


def thin(samples: Sequence[Sample], most: int = MOST_SAMPLES_KEPT) -> list[Sample]:
    """Keeps both ends, and the lowest and highest of each stretch of time, so no spike is lost."""
    if len(samples) <= most:
        return list(samples)
    first, *middle, last = samples
    stretches = (most - 2) // 2
    width = (last.seconds - first.seconds) / stretches

    def stretch_of(sample: Sample) -> int:
        return min(int((sample.seconds - first.seconds) / width), stretches - 1)

    kept = [first]
    for _, stretch in itertools.groupby(middle, stretch_of):
        by_size = sorted(stretch, key=lambda sample: sample.bytes)
        kept += sorted({by_size[0], by_size[-1]}, key=lambda sample: sample.seconds)
    return [*kept, last]
