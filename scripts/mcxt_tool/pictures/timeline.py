"""Memory over time, laid out once for both the page and the plot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..comparison import MIB, Comparison, Contender, Phase, Run
from ..console import printable

Point = tuple[float, float]  # seconds, MiB

# Okabe and Ito's hues for the colour-blind, darkened or lightened to be legible as text.  No line
# is known by hue alone.  The two lists differ in length, so that 70 lines pass before a repeat.
LIGHT_COLOURS = ("#555b64", "#0069b0", "#b84d00", "#007a59", "#a8467f", "#856400", "#6a50bd")
DARK_COLOURS = ("#aab1bb", "#56b4e9", "#f08c45", "#35c49c", "#e296c2", "#dcc64a", "#ad9af0")
DASHES = (
    (6, 3),
    (),
    (2, 2),
    (9, 3, 2, 3),
    (14, 4),
    (4, 5),
    (7, 2, 2, 2, 2, 2),
    (2, 6),
    (16, 3, 5, 3),
    (6, 2, 6, 7),
)

PHASE_TITLES = {"ready": "start"}
MOST_TICKS = 8
HEADROOM = 1.04


@dataclass(frozen=True)
class Line:
    name: str
    position: int  # among the contenders, so that a failure does not restyle the rest
    points: list[Point]
    phases: list[Phase]
    settled_mib: float | None  # None if it may show only a teardown

    @property
    def colour(self) -> int:
        return self.position % len(LIGHT_COLOURS)

    @property
    def dashes(self) -> tuple[int, ...]:
        return DASHES[self.position % len(DASHES)]

    @property
    def load_end(self) -> Point | None:
        ends = [phase.end_seconds for phase in self.phases if phase.name == "load"]
        return min(self.points, key=lambda point: abs(point[0] - ends[0])) if ends else None


@dataclass(frozen=True)
class Band:
    title: str
    start: float
    end: float
    is_shaded: bool


@dataclass(frozen=True)
class Timeline:
    lines: list[Line]
    bands: list[Band]
    seconds: float  # where the axes end
    mib: float
    caption: str

    def label_heights(self, gap: float) -> list[float]:
        """For each line, as a fraction of the height: by its end, but `gap` from the others."""
        wanted = [line.points[-1][1] / self.mib for line in self.lines]
        order = sorted(range(len(wanted)), key=wanted.__getitem__)
        heights, floor, ceiling = wanted.copy(), gap / 2, 1.0
        for i in order:
            heights[i] = max(wanted[i], floor)
            floor = heights[i] + gap
        for i in reversed(order):
            heights[i] = min(heights[i], ceiling)
            ceiling = heights[i] - gap
        return heights


def timeline_of(comparison: Comparison) -> Timeline | None:
    """None if there is nothing to draw."""
    found = (_line(contender, i) for i, contender in enumerate(comparison.contenders))
    lines = [line for line in found if line is not None]
    if not lines:
        return None
    seconds = max(line.points[-1][0] for line in lines) or 1.0
    mib = HEADROOM * max(mib for line in lines for _, mib in line.points) or 1.0
    lead = next((line for line in lines if line.name == comparison.baseline), lines[0])
    bands = _bands(lead.phases, seconds)
    return Timeline(lines, bands, seconds, mib, _caption(comparison, lines, lead))


def ticks(end: float) -> list[float]:
    """Round numbers from 0 up to `end`."""
    power = 10.0 ** math.floor(math.log10(end / MOST_TICKS))
    step = next(m * power for m in (1, 2, 5, 10) if end / (m * power) <= MOST_TICKS)
    return [i * step for i in range(int(end / step) + 1)]


def shortened(text: str, width: int) -> str:
    """Keeps both ends, since similar names tend to differ in their last word."""
    text = printable(text)
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}…{text[-tail:]}"


def _line(contender: Contender, position: int) -> Line | None:
    # A crash frees memory too, and must not look like a saving.
    if contender.failure or not contender.runs:
        return None
    run = _median_run(contender.runs)
    end = run.phases[-1].end_seconds if run.phases else math.inf
    points = [(each.seconds, each.bytes / MIB) for each in run.samples if each.seconds <= end]
    if len(points) < 2 or run.settled_bytes is None:
        return None
    settled_mib = None if run.held_still is False else run.settled_bytes / MIB
    return Line(contender.name, position, points, run.phases, settled_mib)


def _median_run(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.settled_bytes or 0)[len(runs) // 2]


def _bands(phases: Sequence[Phase], seconds: float) -> list[Band]:
    return [
        Band(
            PHASE_TITLES.get(phase.name, phase.name),
            phase.start_seconds,
            min(phase.end_seconds, seconds),
            is_shaded=phase.name == "load",
        )
        for phase in phases
        if phase.start_seconds < min(phase.end_seconds, seconds)
    ]


def _caption(comparison: Comparison, lines: Sequence[Line], lead: Line) -> str:
    sentences = []
    if any(len(contender.runs) > 1 for contender in comparison.contenders):
        sentences.append("Each line is the run with the median settled RSS.")
    if lead.load_end:
        sentences.append(f"The phases are those of {lead.name}; a dot marks the end of each load.")
    drawn = {line.position for line in lines}
    missing = [
        f"{contender.name} ({'failed' if contender.failure else 'not measured'})"
        for i, contender in enumerate(comparison.contenders)
        if i not in drawn
    ]
    if missing:
        sentences.append(f"Not drawn: {', '.join(missing)}.")
    return " ".join(sentences)
