"""
Takes out of the pinned bytes what threads' caches pin, so that the rest is the survivors'.

A cached chunk keeps its page as a live one does.  Nothing records which blocks such chunks are in,
so they get the share of the gaps that they have of the chunks' bytes.  That needs no samples, and
so a reading of the totals alone comes to the same parts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .document import Arena, Report


def set_apart(report: Report) -> Report:
    arenas, totals = report.arenas, report.process.totals
    occupied = sum(arena.occupied_bytes for arena in arenas)
    if totals is None or occupied == 0:
        return report
    gaps = sum(arena.pinned_bytes for arena in arenas)
    theirs = gaps * min(totals.thread_cache_bytes, occupied) // occupied

    # A cached chunk is never a sample, so its gaps are among those that no sample explains.
    unexplained = _spread(theirs, [_unexplained(arena) for arena in arenas])
    left = [arena.pinned_bytes - part for arena, part in zip(arenas, unexplained, strict=True)]
    others = _spread(theirs - sum(unexplained), left)
    parts = map(sum, zip(unexplained, others, strict=True))
    return replace(report, arenas=list(map(_with_cache_gaps, arenas, parts)))


def _unexplained(arena: Arena) -> int:
    return max(arena.pinned_bytes - sum(holding.pinned_bytes for holding in arena.holdings), 0)


def _spread(size: int, rooms: Sequence[int]) -> list[int]:
    """In proportion to the rooms, and as far as they go."""
    total = max(sum(rooms), size, 1)
    return [room * size // total for room in rooms]


def _with_cache_gaps(arena: Arena, size: int) -> Arena:
    return replace(arena, pinned_bytes=arena.pinned_bytes - size, cache_gap_bytes=size)
