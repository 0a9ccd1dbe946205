"""RSS over time, as one picture for both light and dark pages."""

import sys
from importlib import import_module
from pathlib import Path

from .contenders import SHIM_NAME
from .process import BenchError, Record
from .results import Results
from .tables import KIB_PER_MIB

Trace = list[tuple[float, float]]  # seconds, MiB
Style = tuple[str, tuple[int, tuple[float, ...]]]  # colour, dashes

# The background is transparent, so every colour is a mid tone, with a contrast of at least 3:1
# against both white and near black. Hues follow Okabe and Ito's palette for the colour-blind, and
# no line is known by hue alone: each has its own dashes, and its name at its end.
INK = "#7a7f87"
SHIM_STYLE: Style = ("#1f83c9", (0, ()))
PEER_STYLES: list[Style] = [
    ("#d55e00", (0, (5, 1.5))),
    ("#009e73", (0, (1, 1.2))),
    ("#c2699b", (0, (6, 1.5, 1, 1.5))),
    ("#b58200", (0, (2.5, 2.5))),
    (INK, (0, (10, 2))),
    ("#8f76d6", (0, (4, 1.2, 1, 1.2, 1, 1.2))),
]
THEME = {
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "mcxt",  # the same results give the same file
    "text.parse_math": False,
    **dict.fromkeys(
        ["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK
    ),
}
LABEL_GAP = 0.06  # of the height: one line of text


def trace_of(runs: list[Record]) -> Trace:
    """The run with the median mean, up to its last settled sample: exiting is of no interest."""
    run = sorted(runs, key=lambda run: float(run["mean_kib"]))[len(runs) // 2]
    end = run.get("settled_at_s", run["wall_s"])
    return [(seconds, kib / KIB_PER_MIB) for seconds, kib in run["trace"] if seconds <= end]


def spread(heights: dict[str, float], gap: float) -> dict[str, float]:
    """Move labels up until none overlaps."""
    placed, lowest = {}, 0.0
    for name in sorted(heights, key=heights.__getitem__):
        placed[name] = max(heights[name], lowest)
        lowest = placed[name] + gap
    return placed


def draw(results: Results, subject: str, path: Path) -> None:
    try:
        # Loaded by name: only this command needs it, and Debian's build has no type stubs.
        matplotlib, figures = map(import_module, ["matplotlib", "matplotlib.figure"])
    except ImportError:
        raise BenchError(f"{sys.executable} lacks matplotlib: install python3-matplotlib") from None

    done = results.runs[subject]
    if not all("trace" in runs[0] for runs in done.values()):
        raise BenchError(f"results of `{results.command}` have no RSS over time")
    traces = {name: trace_of(done[name]) for name in results.contenders if name in done}
    peers = [name for name in traces if name != SHIM_NAME]
    if len(peers) > len(PEER_STYLES):
        raise BenchError(f"too many lines to tell apart: pick {len(PEER_STYLES)} with --show")
    styles = {SHIM_NAME: SHIM_STYLE, **dict(zip(peers, PEER_STYLES, strict=False))}
    right = max(trace[-1][0] for trace in traces.values())
    top = 1.05 * max(mib for trace in traces.values() for _, mib in trace)
    heights = spread({name: trace[-1][1] for name, trace in traces.items()}, LABEL_GAP * top)

    with matplotlib.rc_context(THEME):
        figure = figures.Figure(figsize=(8, 3.8))
        axes = figure.subplots()
        for name, trace in traces.items():
            colour, dashes = styles[name]
            width, layer, weight = (2.6, 3, "bold") if name == SHIM_NAME else (1.5, 2, "normal")
            axes.plot(*zip(*trace, strict=True), color=colour, ls=dashes, lw=width, zorder=layer)
            label = f"{name}: {trace[-1][1]:.0f} MiB"
            axes.text(1.015 * right, heights[name], label, color=colour, va="center", weight=weight)
        axes.set(xlim=(0, right), ylim=(0, top), xlabel="Seconds", ylabel="Resident memory, MiB")
        axes.set_title(subject.split("/")[-1], loc="left")
        axes.grid(axis="y", color=INK, alpha=0.2)
        figure.savefig(
            path, format="svg", transparent=True, bbox_inches="tight", metadata={"Date": None}
        )
