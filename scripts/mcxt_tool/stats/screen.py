"""One reading of --watch as lines of text, and how they get onto the terminal."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterator

from ..console import printable
from .model import Analysis
from .monitor import Status, stack_text
from .text import kernel_label
from .units import change_text, size_text

HOME, ERASE_LINE, ERASE_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
# A line of wide characters can be too long for the terminal, however it was cut.
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"


def show(status: Status, before: Status | None, source: str, top: int | None) -> None:
    lines = [printable(line.rstrip()) for line in _lines(status, before, source, top)]
    if sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        columns, rows = shutil.get_terminal_size()
        # One more line would scroll the first away.
        text = "".join(f"{ERASE_LINE}{line[:columns]}\n" for line in lines[: max(rows - 1, 1)])
        sys.stdout.write(f"{HOME}{NO_WRAP}{text}{WRAP}{ERASE_BELOW}")
    else:
        sys.stdout.write("\n".join(lines) + "\n\n")
    sys.stdout.flush()


def _lines(status: Status, before: Status | None, source: str, top: int | None) -> Iterator[str]:
    yield f"{time.strftime('%H:%M:%S')}  {_subject(status, source)}"
    if status.analysis.processes:
        yield f"  {'':<30}{'now':>12}{'a second':>13}"
        yield from _parts(status, before)
        yield from _counters(status, before)
        yield from _sites(status, top)
    for reason in status.left_out:
        yield f"left out: {reason}"


def _subject(status: Status, source: str) -> str:
    processes = status.analysis.processes
    if len(processes) == 1:
        subject = f"{processes[0].program}, pid {processes[0].pid}, policy {processes[0].policy}"
    else:
        subject = f"{source}: {len(processes) or 'no'} running processes"
    return f"{subject}; {status.dead} dead, not counted" if status.dead else subject


def _parts(status: Status, before: Status | None) -> Iterator[str]:
    earlier = {} if before is None else _sizes(before.analysis)
    estimates = {part.label for part in status.analysis.parts if part.is_estimate}
    for label, size in _sizes(status.analysis).items():
        rate = ""
        if before is not None and label in earlier:
            rate = change_text(round((size - earlier[label]) / (status.time - before.time)))
        yield _row(label, size_text(size, label in estimates), rate)


def _sizes(analysis: Analysis) -> dict[str, int]:
    sizes = {part.label: part.size for part in analysis.parts}
    if analysis.kernel_bytes is not None:
        sizes[kernel_label(analysis)] = analysis.kernel_bytes
    return sizes


def _counters(status: Status, before: Status | None) -> Iterator[str]:
    if status.analysis.totals is None:
        return
    for index, label in enumerate(("pages returned to the kernel", "pages faulted in again")):
        total, rate = status.odometer.total[index], ""
        if before is not None:
            gain = total - before.odometer.total[index]
            rate = change_text(round(gain / (status.time - before.time)))
        yield _row(label, size_text(total, is_estimate=True), rate)
    yield _row("threads with a cache", f"{status.analysis.totals.threads:,}", "")


def _row(label: str, now: str, rate: str) -> str:
    return f"  {label:<30}{now:>12}{rate:>13}"


def _sites(status: Status, top: int | None) -> Iterator[str]:
    if status.sites_time is None or not status.analysis.sites:
        return
    yield ""
    yield f"{'pinned':>12}{'live':>12}  site, {status.time - status.sites_time:.0f} s ago"
    for site in status.analysis.sites[:top]:
        pinned = size_text(site.pinned_bytes, is_estimate=True)
        yield f"{pinned:>12}{size_text(site.live_bytes, site.is_estimate):>12}  {stack_text(site)}"
