"""Adds up a ledger's spans and samples, by arena and by site."""

from __future__ import annotations

import bisect
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .ledger import Ledger, Span, SpanKind

Residency = Callable[[Span], int]


@dataclass
class SiteTally:
    samples: int = 0
    chunks: float = 0
    live: float = 0
    requested: float = 0
    pinned: float = 0
    gaps: float = 0


@dataclass
class ArenaTally:
    """One type's share of an arena."""

    block_resident: int = 0
    block_live: float = 0  # from the samples, since a block counts threads' cached chunks too
    gap_bytes: int = 0  # the free space in pages that have chunks
    empty_bytes: int = 0  # and in those that have none
    large_resident: int = 0
    large_live: int = 0
    sites: defaultdict[int | None, SiteTally] = field(  # by site ID
        default_factory=lambda: defaultdict(SiteTally)
    )

    @property
    def live_bytes(self) -> int:
        return round(self.block_live) + self.large_live

    @property
    def held_bytes(self) -> int:
        return self.block_resident + self.large_resident

    @property
    def pinned_bytes(self) -> int:
        return max(self.block_resident - round(self.block_live), 0)


class _Block(NamedTuple):
    end: int
    live: int
    free: int  # in its resident pages
    gaps: int  # the same, without the empty pages
    arena: ArenaTally


def tally_arenas(ledger: Ledger, resident: Residency) -> dict[tuple[int, int], ArenaTally]:
    """By arena number and type."""
    arenas: defaultdict[tuple[int, int], ArenaTally] = defaultdict(ArenaTally)
    site_ids = {number: site.id for number, site in ledger.sites.items()}
    blocks: dict[int, _Block] = {}
    for span in _without_overlaps(s for s in ledger.spans if s.kind != SpanKind.JEMALLOC):
        arena = arenas[span.arena, span.type]
        held = resident(span)
        if span.kind == SpanKind.BLOCK:
            blocks[span.start] = _add_block(arena, span, held)
        else:
            arena.large_resident += held
            _add_large(arena, site_ids.get(span.site), span)

    starts = list(blocks)
    for point, sample in _samples(ledger):
        # The point lies inside its chunk.  One that is in no block was caught as its block went.
        index = bisect.bisect_right(starts, point) - 1
        if index >= 0 and point < (block := blocks[starts[index]]).end:
            _add_sample(block, site_ids.get(sample >> 44), sample, ledger.stride)
    return arenas


def tally_jemalloc(ledger: Ledger, resident: Residency) -> int:
    ranges = (span for span in ledger.spans if span.kind == SpanKind.JEMALLOC)
    return sum(map(resident, _without_overlaps(ranges)))


def sample_sizes(sample: int) -> tuple[int, int]:
    """The bytes that its chunk takes, and how many of those were not asked for."""
    return (sample >> 29 & 0x7FFF) * 8, sample & 0xFFFF


def _without_overlaps(spans: Iterator[Span]) -> Iterator[Span]:
    """In order of address.  Memory that was reused during the copy can be in it twice."""
    end = 0
    for span in sorted(spans):
        if span.start >= end:
            end = span.start + span.size
            yield span


def _samples(ledger: Ledger) -> Iterator[tuple[int, int]]:
    for first_point, tile in ledger.tiles.items():
        for point, sample in enumerate(struct.unpack(f"<{len(tile) // 8}Q", tile), first_point):
            if sample:
                yield point * ledger.stride, sample


def _add_block(arena: ArenaTally, span: Span, held: int) -> _Block:
    live = span.live
    free = max(held - live, 0)
    empty = min(span.empty, free) if live else free
    arena.block_resident += held
    arena.gap_bytes += free - empty
    arena.empty_bytes += empty
    return _Block(span.start + span.size, live, free, free - empty, arena)


def _add_large(arena: ArenaTally, site_id: int | None, span: Span) -> None:
    arena.large_live += span.size
    site = arena.sites[site_id]
    site.chunks += 1
    site.live += span.size
    site.requested += span.requested


def _add_sample(block: _Block, site_id: int | None, sample: int, stride: int) -> None:
    space, slack = sample_sizes(sample)
    if space == 0:
        return
    weight = max(1, stride / space)
    live = weight * space
    block.arena.block_live += live
    site = block.arena.sites[site_id]
    site.samples += space < stride
    site.chunks += weight
    site.live += live
    site.requested += weight * max(space - slack, 0)
    site.pinned += live * block.free / max(block.live, space)
    site.gaps += live * block.gaps / max(block.live, space)
