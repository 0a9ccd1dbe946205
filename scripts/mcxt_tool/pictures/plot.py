"""Memory over time as a PNG, SVG or PDF file.  matplotlib is loaded only when one is wanted."""

from __future__ import annotations

import io
import os
import shlex
import sys
import textwrap
import warnings
from importlib import import_module
from typing import Any

from .. import files
from ..comparison import Comparison
from ..console import printable
from ..errors import CommandError
from .timeline import LIGHT_COLOURS, Line, Timeline, shortened, ticks, timeline_of

# By format, the metadata to leave out so that the same results give the same file.
UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}

INK, FAINT_INK, GRID, BAND = "#1c2026", "#555b64", "#dfe2e6", "#f0f2f5"
THEME = {
    "font.size": 10,
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
    "lines.scale_dashes": False,
    "savefig.dpi": 150,
    "savefig.pad_inches": 0.25,
    "svg.hashsalt": "mcxt",
    **dict.fromkeys(["axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], FAINT_INK),
}
WIDTH, LEAST_HEIGHT, LABEL_HEIGHT = 7.0, 3.4, 0.2  # inches, of the axes
TITLE_CHARACTERS, TEXT_CHARACTERS, LABEL_CHARACTERS = 84, 115, 28
NARROWEST_TITLED_BAND = 0.06
POINTS_PER_PIXEL = 0.75


def check(path: files.Path) -> None:
    """Fails now, rather than after the runs, if write() could not draw this file."""
    _format_of(path)
    _load("matplotlib.figure")


def write(comparison: Comparison, path: files.Path) -> None:
    file_format = _format_of(path)
    content = io.BytesIO()
    # The defaults come first, since a user's matplotlibrc may ask for TeX or a dark background.
    with _load("matplotlib.style").context(["default", THEME]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        _figure(comparison).savefig(
            content, format=file_format, bbox_inches="tight", metadata=UNDATED[file_format]
        )
    files.write_whole(path, content.getvalue())


def _format_of(path: files.Path) -> str:
    file_format = os.path.splitext(path)[1][1:].lower()
    if file_format not in UNDATED:
        raise CommandError(f"cannot plot to {path}: its name must end in .png, .svg or .pdf")
    return file_format


def _load(module: str) -> Any:
    """By name, since Debian's matplotlib has no type stubs."""
    try:
        return import_module(module)
    except ImportError as error:
        python = shlex.quote(sys.executable)
        remedy = f"{python} -m pip install matplotlib"
        if sys.executable.startswith("/usr/bin/"):
            remedy = f"apt install python3-matplotlib, or {remedy}"
        raise CommandError(
            f"--plot needs matplotlib, which {python} cannot import ({error}). "
            f"Install it with: {remedy}. --html needs nothing."
        ) from error


def _figure(comparison: Comparison) -> Any:
    timeline = timeline_of(comparison)
    height = max(LEAST_HEIGHT, LABEL_HEIGHT * (len(comparison.contenders) + 1))
    figure = _load("matplotlib.figure").Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1))
    verdict = _wrapped(comparison.verdict)
    title = _literal(shortened(shlex.join(comparison.command), TITLE_CHARACTERS))
    _note(axes, verdict, edge=1, offset=26)
    _note(axes, title, edge=1, offset=32 + 12.5 * len(verdict.splitlines()), weight="bold", size=11)
    if timeline is None:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "No run has memory figures to draw.", ha="center", color=FAINT_INK)
        return figure

    _draw_axes(axes, timeline)
    label_heights = timeline.label_heights(LABEL_HEIGHT / height)
    for line, label_height in zip(timeline.lines, label_heights, strict=True):
        _draw_line(axes, line, timeline.seconds, label_height * timeline.mib)
    caption = f"The labels give the settled RSS. {timeline.caption}"
    _note(axes, _wrapped(caption), edge=0, offset=-42, color=FAINT_INK, size=9)
    return figure


def _note(axes: Any, text: str, edge: int, offset: float, **style: object) -> None:
    """Text above the top edge (1) or below the bottom one (0), `offset` points from it."""
    axes.annotate(
        text,
        (0, edge),
        (-40, offset),
        xycoords="axes fraction",
        textcoords="offset points",
        va="bottom" if edge else "top",
        **style,
    )


def _draw_axes(axes: Any, timeline: Timeline) -> None:
    axes.set(xlim=(0, timeline.seconds), xticks=ticks(timeline.seconds), xlabel="Seconds")
    axes.set(ylim=(0, timeline.mib), yticks=ticks(timeline.mib), ylabel="Resident memory, MiB")
    axes.grid(axis="y", color=GRID)
    axes.set_axisbelow(True)
    for band in timeline.bands:
        if band.is_shaded:
            axes.axvspan(band.start, band.end, color=BAND, linewidth=0, zorder=0)
        if band.end - band.start >= NARROWEST_TITLED_BAND * timeline.seconds:
            middle = (band.start + band.end) / 2
            title = _literal(printable(band.title))
            axes.text(middle, 1.02 * timeline.mib, title, ha="center", color=FAINT_INK, size=9)


def _draw_line(axes: Any, line: Line, right: float, label_mib: float) -> None:
    colour = LIGHT_COLOURS[line.colour]
    dashes = (0, [POINTS_PER_PIXEL * length for length in line.dashes]) if line.dashes else "-"
    stroke = {"color": colour, "linestyle": dashes, "linewidth": 1.7, "clip_on": False}
    axes.plot(*zip(*line.points, strict=True), **stroke)
    if line.load_end:
        axes.plot(*line.load_end, "o", color=colour, mec="white", ms=7, zorder=3, clip_on=False)

    end_seconds, end_mib = line.points[-1]
    leader = ([end_seconds, 1.015 * right], [end_mib, label_mib])
    axes.plot(*leader, color=colour, linewidth=0.5, alpha=0.5, clip_on=False)
    axes.plot([1.02 * right, 1.06 * right], [label_mib, label_mib], **stroke)
    settled = "not settled" if line.settled_mib is None else f"{line.settled_mib:.1f} MiB"
    label = f"{shortened(line.name, LABEL_CHARACTERS)}: {settled}"
    axes.text(1.07 * right, label_mib, _literal(label), color=colour, va="center")


def _wrapped(text: str) -> str:
    return _literal(textwrap.fill(printable(text), TEXT_CHARACTERS))


def _literal(text: str) -> str:
    """What lies between two dollar signs would be parsed as mathematics."""
    return text.replace("$", r"\$")
