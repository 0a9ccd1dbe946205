"""One reading of --watch as lines of text, and how they get onto the terminal."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from ..console import printable
from .model import Analysis
from .monitor import Status, stack_text
from .text import kernel_label
from .units import change_text, size_text

HOME, ERASE_LINE, ERASE_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
# A line of wide characters can be too long for the terminal, however it was cut.
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"

LABEL_COLUMNS = 32
FIGURE_COLUMNS = 25
DEFAULT_SIZE = os.terminal_size((80, 24))

Row = tuple[str, str, str]  # a label, a figure and its rate


def is_in_place() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def show(status: Status, before: Status | None, top: int | None) -> None:
    if is_in_place():
        columns, rows = _terminal_size()
        # A figure that is cut short would mislead, so a narrow terminal gets shorter labels.
        lines = list(_lines(status, before, top, min(columns - FIGURE_COLUMNS, LABEL_COLUMNS)))
        if len(lines) >= rows:  # The last row is the cursor's, or the first would scroll away.
            lines[max(rows - 2, 0) :] = [f"and {len(lines) - max(rows - 2, 0)} more lines"]
        text = "".join(f"{ERASE_LINE}{line[:columns]}\n" for line in lines)
        sys.stdout.write(f"{HOME}{NO_WRAP}{text}{WRAP}{ERASE_BELOW}")
    else:
        sys.stdout.write("\n".join(_lines(status, before, top, LABEL_COLUMNS)) + "\n\n")
    sys.stdout.flush()


def _terminal_size() -> os.terminal_size:
    """Not shutil's, which prefers COLUMNS and LINES, and so would miss a resize."""
    with suppress(OSError):
        if all(size := os.get_terminal_size(sys.stdout.fileno())):
            return size
    return DEFAULT_SIZE


def _lines(status: Status, before: Status | None, top: int | None, width: int) -> Iterator[str]:
    yield f"{time.strftime('%H:%M:%S')}  {printable(_subject(status))}"
    if status.analysis.processes:
        width = max(width, 0)
        rows = [("", "now", "a second"), *_parts(status, before), *_counters(status, before)]
        for label, now, rate in rows:
            yield f"{'  ' + label:<{width}.{width}}{now:>12}{rate:>13}".rstrip()
        yield from _sites(status, top)
    for reason in status.left_out:
        yield f"left out: {printable(reason)}"


def _subject(status: Status) -> str:
    processes = status.analysis.processes
    if len(processes) == 1:
        subject = f"{processes[0].program}, pid {processes[0].pid}, policy {processes[0].policy}"
    else:
        subject = f"{status.source}: {len(processes) or 'no'} running processes"
    return f"{subject}; {status.dead} dead, not counted" if status.dead else subject


def _parts(status: Status, before: Status | None) -> Iterator[Row]:
    earlier = {} if before is None else _sizes(before.analysis)
    estimates = {part.label for part in status.analysis.parts if part.is_estimate}
    for label, size in _sizes(status.analysis).items():
        rate = ""
        if before is not None and label in earlier:
            rate = change_text(round((size - earlier[label]) / (status.time - before.time)))
        yield label, size_text(size, label in estimates), rate


def _sizes(analysis: Analysis) -> dict[str, int]:
    """The whole comes first, since a short terminal loses the last rows."""
    whole = {} if analysis.kernel_bytes is None else {kernel_label(analysis): analysis.kernel_bytes}
    return whole | {part.label: part.size for part in analysis.parts}


def _counters(status: Status, before: Status | None) -> Iterator[Row]:
    if status.analysis.totals is None:
        return
    for index, label in enumerate(("pages returned to the kernel", "pages faulted in again")):
        total, rate = status.odometer.total[index], ""
        if before is not None:
            gain = total - before.odometer.total[index]
            rate = change_text(round(gain / (status.time - before.time)))
        yield label, size_text(total, is_estimate=True), rate
    yield "threads with a cache", f"{status.analysis.totals.threads:,}", ""


def _sites(status: Status, top: int | None) -> Iterator[str]:
    if status.sites_time is None or not status.analysis.sites:
        return
    yield ""
    yield f"{'pinned':>12}{'live':>12}  site, {status.time - status.sites_time:.0f} s ago"
    for site in status.analysis.sites[:top]:
        pinned = size_text(site.pinned_bytes, is_estimate=True)
        yield f"{pinned:>12}{size_text(site.live_bytes, site.is_estimate):>12}  {stack_text(site)}"
