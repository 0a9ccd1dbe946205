"""
Prometheus's text format, as the node exporter's textfile collector reads it.

No label has a process ID, so the number of series does not grow as processes come and go.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

from .. import files
from ..console import printable
from .monitor import Status, stack_text
from .odometer import Odometer, Pages

MOST_SITES = 50
# Prometheus skips this comment.  The next run reads it, to carry the counters on.
ODOMETER_MARK = "# mcxt-counters "

# The collector refuses files that differ in a metric's help, so these should not change.
HELP = {
    "mcxt_processes": "Processes that have a live file.",
    "mcxt_resident_bytes": "RSS of one process, or PSS of several, by the kernel.",
    "mcxt_part_bytes": "The parts of that memory.",
    "mcxt_threads": "Threads that have a cache.",
    "mcxt_returned_bytes_total": "Pages returned to the kernel.",
    "mcxt_refaulted_bytes_total": "Pages faulted in again after that.",
    "mcxt_site_pinned_bytes": "Free space that a call site's survivors pin.",
    "mcxt_site_live_bytes": "Live bytes of the call sites that pin most.",
}

Sample = tuple[str, Mapping[str, str], int]


def as_prometheus(status: Status, top: int) -> bytes:
    samples = list(_samples(status, top))
    common = {"source": status.source}
    lines = []
    for metric, words in HELP.items():
        series = [
            f"{name}{{{_labels({**common, **labels})}}} {value}"
            for name, labels, value in samples
            if name == metric
        ]
        if series:
            kind = "counter" if metric.endswith("_total") else "gauge"
            lines += [f"# HELP {metric} {words}", f"# TYPE {metric} {kind}", *series]
    lines.append(ODOMETER_MARK + json.dumps([status.odometer.total, status.odometer.last]))
    return "".join(f"{line}\n" for line in lines).encode()


def odometer_in(path: str) -> Odometer:
    """Where an earlier run left off.  Failing that the counters restart, as counters may."""
    if not files.is_stream(path):
        with suppress(OSError, ValueError, TypeError, AttributeError), open(path) as file:
            for line in file:
                if line.startswith(ODOMETER_MARK):
                    total, last = json.loads(line.removeprefix(ODOMETER_MARK))
                    return Odometer(_pages(total), {name: _pages(p) for name, p in last.items()})
    return Odometer()


def _pages(numbers: list[object]) -> Pages:
    return Pages(*(int(str(number)) for number in numbers))


def _samples(status: Status, top: int) -> Iterator[Sample]:
    analysis = status.analysis
    yield "mcxt_processes", {"state": "running"}, len(analysis.processes)
    yield "mcxt_processes", {"state": "dead"}, status.dead
    yield "mcxt_processes", {"state": "unreadable"}, len(status.left_out)
    if status.odometer.last or not analysis.processes:  # An older shim counts no pages.
        yield "mcxt_returned_bytes_total", {}, status.odometer.total.returned_bytes
        yield "mcxt_refaulted_bytes_total", {}, status.odometer.total.refaulted_bytes
    if not analysis.processes:
        return
    if analysis.kernel_bytes is not None:
        yield "mcxt_resident_bytes", {}, analysis.kernel_bytes
    if analysis.totals is not None:
        yield "mcxt_threads", {}, analysis.totals.threads
    for part in analysis.parts:
        yield "mcxt_part_bytes", {"part": part.key}, part.size
    for site in analysis.sites[:top]:
        labels = {"site": str(site.id), "stack": stack_text(site)}
        yield "mcxt_site_pinned_bytes", labels, site.pinned_bytes
        yield "mcxt_site_live_bytes", labels, site.live_bytes


def _labels(labels: Mapping[str, str]) -> str:
    return ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())


def _escaped(value: str) -> str:
    """printable() leaves no line break, and nothing that is not valid UTF-8."""
    return printable(value).replace("\\", "\\\\").replace('"', '\\"')
