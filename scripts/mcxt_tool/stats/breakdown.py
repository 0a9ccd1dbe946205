"""Splits RSS into parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .document import Arena, Holding, Report
from .model import Part

LABELS = {
    "live": "live bytes",
    "overhead": "rounding and headers",
    "pinned": "free space in pinned pages",
    "thread_caches": "threads' caches",
    "cached": "cached empty pages",
    "metadata": "metadata",
    "jemalloc": "jemalloc",
    "files": "not heap: code and files",
    "anonymous": "not heap: stacks, data, other",
}
NOT_HEAP = ("files", "anonymous")


def split_rss(reports: Sequence[Report]) -> tuple[Part, ...]:
    sizes: Counter[str] = Counter()
    estimates: set[str] = set()
    for report in reports:
        sizes.update(_sizes(report))
        estimates |= _estimates(report)
    unknown = set(NOT_HEAP if kernel_bytes(reports) is None else ())
    if not any(report.process.totals for report in reports):
        unknown.add("thread_caches")
    return tuple(
        Part(key, label, sizes[key], key in estimates and sizes[key] > 0)
        for key, label in LABELS.items()
        if key not in unknown
    )


def kernel_bytes(reports: Sequence[Report]) -> int | None:
    figures = [report.kernel.rss_bytes for report in reports if report.kernel is not None]
    return sum(figures) if len(figures) == len(reports) else None


def untouched_bytes(reports: Sequence[Report]) -> int:
    return sum(arena.untouched_bytes for report in reports for arena in report.arenas)


def _sizes(report: Report) -> dict[str, int]:
    sizes = {
        **_chunk_sizes(report),
        "pinned": sum(arena.pinned_bytes for arena in report.arenas),
        "metadata": report.metadata_bytes,
        "jemalloc": report.jemalloc_bytes,
    }
    # Empty pages are of two kinds: inside blocks that are in use, and in the page heap.
    in_blocks = sum(arena.empty_bytes for arena in report.arenas)
    if report.kernel is None:
        return {**sizes, "cached": in_blocks + report.cached_bytes}
    # The shim's figure for its cache is an upper bound: not every cached page was ever touched.
    left = max(report.kernel.anonymous_bytes - sum(sizes.values()) - in_blocks, 0)
    cached = min(report.cached_bytes, left)
    return {
        **sizes,
        "cached": in_blocks + cached,
        "files": report.kernel.file_bytes,
        "anonymous": left - cached,
    }


def _chunk_sizes(report: Report) -> dict[str, int]:
    """To its block, a chunk in a thread's cache is live.  No arena knows its share of those."""
    occupied = sum(arena.occupied_bytes for arena in report.arenas)
    totals = report.process.totals
    in_caches = min(totals.thread_cache_bytes, occupied) if totals else 0
    in_use = occupied - in_caches
    overhead = sum(map(_overhead, report.arenas)) * in_use // max(occupied, 1)
    gaps = sum(arena.cache_gap_bytes for arena in report.arenas)
    return {"live": in_use - overhead, "overhead": overhead, "thread_caches": in_caches + gaps}


def _estimates(report: Report) -> set[str]:
    keys = {"cached", "anonymous"} if report.cached_bytes else set()
    if any(holding.samples for arena in report.arenas for holding in arena.holdings):
        keys |= {"live", "overhead"}
    if any(arena.cache_gap_bytes for arena in report.arenas):
        keys |= {"pinned", "thread_caches"}
    if report.process.moment != "exit":
        keys |= {"live", "overhead", "pinned", "cached"}
    if report.process.moment == "ended":
        keys.add("jemalloc")
    return keys


def _overhead(arena: Arena) -> int:
    # What is untouched is in big chunks, whose low overhead must not dilute that of small ones.
    small = [holding for holding in arena.holdings if holding.samples]
    big = [holding for holding in arena.holdings if not holding.samples]
    in_small = min(arena.occupied_bytes, max(arena.live_bytes - _live(big), 0))
    in_big = arena.occupied_bytes - in_small
    return round(in_small * _unrequested_share(small) + in_big * _unrequested_share(big or small))


def _live(holdings: Sequence[Holding]) -> int:
    return sum(holding.live_bytes for holding in holdings)


def _unrequested_share(holdings: Sequence[Holding]) -> float:
    live = _live(holdings)
    return 1 - sum(holding.requested_bytes for holding in holdings) / live if live else 0
