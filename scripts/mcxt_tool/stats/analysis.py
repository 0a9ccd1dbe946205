"""From mcxt-stats documents to a breakdown of RSS and a ranking of sites."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .. import procfs
from ..console import printable
from . import breakdown, sharing, thread_caches
from .advice import advise
from .document import Report, parse_report
from .model import Analysis, SiteRow
from .ranking import empty_sites, rank_sites
from .symbols import name_frames
from .units import size_text

__all__ = ["Analysis", "analyse"]

TOLERANCE = 0.05
LEAST_UNTOUCHED = 1 << 20


def analyse(documents: Sequence[Mapping[str, Any]], debug_dirs: Sequence[str] = ()) -> Analysis:
    """Adds the documents together.  Raises CommandError for one that is damaged."""
    reports = [thread_caches.set_apart(parse_report(document)) for document in documents]
    is_pss = sharing.applies_to(reports)
    if is_pss:
        reports = list(map(sharing.own_share, reports))
    rows = rank_sites(reports)
    empty = empty_sites(reports, rows)
    pids = (report.process.pid for report in reports if report.process.moment == "running")
    running = list(map(procfs.live_thread, pids))
    frames = {frame for row in (*rows, *empty) for frame in row.frames}
    named, hints = name_frames(frames, debug_dirs, running)

    def with_names(row: SiteRow) -> SiteRow:
        return replace(row, frames=tuple(each for frame in row.frames for each in named[frame]))

    analysis = Analysis(
        processes=tuple(report.process for report in reports),
        parts=breakdown.split_rss(reports),
        kernel_bytes=breakdown.kernel_bytes(reports),
        untouched_bytes=breakdown.untouched_bytes(reports),
        sites=tuple(map(with_names, rows)),
        notes=(),
        hints=tuple(hints),
        empty_sites=tuple(map(with_names, empty)),
        is_pss=is_pss,
    )
    notes = (*_notes(analysis, reports), *_stale_rules(reports), *advise(reports))
    return replace(analysis, notes=notes)


def _stale_rules(reports: Sequence[Report]) -> Iterator[str]:
    """A server's rules may be for its workers alone, so a match in any process counts."""
    for rule in dict.fromkeys(rule for report in reports for rule in report.rules):
        if not any(report.rules.get(rule) for report in reports):
            yield f"A rule has never matched: {printable(rule)}"


def _notes(analysis: Analysis, reports: Sequence[Report]) -> Iterator[str]:
    kernel = analysis.kernel_bytes
    if any(report.process.moment == "ended" for report in reports):
        yield (
            "With the process gone, the kernel's figures are unknown. These are the shim's last, "
            "and count large chunks as resident whether or not they were touched."
        )
    elif kernel is None:
        yield "The kernel's figures could not be read, so what is not heap is unknown."
    elif abs(analysis.total_bytes - kernel) > TOLERANCE * kernel:
        yield (
            f"The parts come to {size_text(analysis.total_bytes)}, but the kernel counts "
            f"{size_text(kernel)}. The heap may have changed while it was read, or may have "
            "pages that are swapped out or were only ever read."
        )
    # Less than this can come of sampling alone.
    if analysis.untouched_bytes >= max(LEAST_UNTOUCHED, TOLERANCE * analysis.total_bytes):
        yield (
            f"Another {size_text(analysis.untouched_bytes)} is allocated but not resident: never "
            "written, or swapped out. The sites' live bytes include it."
        )
    if analysis.is_pss:
        yield (
            "Pages that processes share are counted once, as in PSS. Each heap, with its sites, "
            "is scaled by how much of its anonymous memory a process shares."
        )
    elif len(reports) > 1:
        yield (
            "Each process is counted whole, so pages that they share, "
            "as after a fork, are counted once for each."
        )
    if any(report.system_calls and report.process.policy == "system" for report in reports):
        yield 'Under the system policy, the heap is part of "not heap", and has no sites.'
    if any(report.process.policy == "jemalloc" for report in reports):
        yield "What jemalloc serves is one figure, free space included, and has no sites."
    if not all(report.is_complete for report in reports):
        yield (
            "The shim ran out of room for its records, so the heap's figures are too low. "
            "With MCXT_LIVE, see whether its folder is full."
        )
