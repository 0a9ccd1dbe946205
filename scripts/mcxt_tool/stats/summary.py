"""
A ledger's totals without its sites, for a small share of the cost of tally.py.

A heap of some GiB has a million pages, as many samples, and tens of thousands of spans.  So the
spans are added up column by column, blocks are taken to be as resident as the shim says, and only
a bounded number of samples and of other pages are looked at.  The ledger must have its tail.
"""

from __future__ import annotations

import bisect
import math
import mmap
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, compress
from operator import mul
from typing import NamedTuple

from . import live_document
from .document import Document, Kernel
from .ledger import ADDRESS_LIMIT, SPAN, Ledger, Span, SpanKind
from .tally import Residency, sample_sizes

# Each gives its share to about 1.5%.
PAGES_PROBED = 1024
POINTS_READ = 4096
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

# The offsets of the fields of struct ledger_span.
START, SIZE, LIVE, REQUESTED, RESIDENT, EMPTY, KIND = 0, 8, 16, 16, 20, 24, 30


class _Blocks(NamedTuple):
    live: int
    held: int
    free: int  # in resident pages
    empty: int  # the part of that in pages with no chunk


class _Spans:
    """Those of one kind that are in use."""

    def __init__(self, ledger: Ledger, kind: SpanKind) -> None:
        self._table = memoryview(ledger.span_table)
        self._wide = self._table.cast("Q")
        only_kind = bytes(byte == kind for byte in range(256))
        is_kind = ledger.span_table[KIND :: SPAN.size].translate(only_kind)
        starts = self._wide[START :: SPAN.size // 8]
        self._is_wanted = list(map(mul, is_kind, starts)) if any(is_kind) else []

    def column32(self, offset: int) -> list[int]:
        return list(compress(self._table.cast("I")[offset // 4 :: SPAN.size // 4], self._is_wanted))

    def column64(self, offset: int) -> list[int]:
        return list(compress(self._wide[offset // 8 :: SPAN.size // 8], self._is_wanted))


def of_ended(ledger: Ledger) -> Document:
    return _with_heap(live_document.of_ended(_bare(ledger)), ledger, None, None)


def of_running(
    ledger: Ledger, pid: int, kernel: Kernel | None, resident: Residency | None
) -> Document:
    document = live_document.of_running(_bare(ledger), pid, kernel, None)
    return _with_heap(document, ledger, kernel, resident)


def _bare(ledger: Ledger) -> Ledger:
    return replace(ledger, sites={}, span_table=bytearray(), tiles={})


def _with_heap(
    document: Document, ledger: Ledger, kernel: Kernel | None, resident: Residency | None
) -> Document:
    """The whole heap as two arenas, one of the blocks and one of the large chunks."""
    blocks = _add_blocks(_Spans(ledger, SpanKind.BLOCK))
    large = _Spans(ledger, SpanKind.LARGE)
    in_large = held = min(sum(large.column64(SIZE)), ADDRESS_LIMIT)
    if resident is not None:
        held = _probe(large, resident)
        document["heap"]["jemalloc_bytes"] = _probe(_Spans(ledger, SpanKind.JEMALLOC), resident)
    if kernel is not None:
        others = blocks.held + ledger.metadata_bytes + document["heap"]["jemalloc_bytes"]
        held = min(held, max(kernel.anonymous_bytes - others, 0))
    document["arenas"] = [_arena(*blocks), _arena(in_large, held, 0, 0)]
    document["sites"] = [
        _row(0, blocks.live, round(blocks.live * _requested_share(ledger))),
        _row(1, in_large, min(sum(large.column64(REQUESTED)), in_large)),
    ]
    return document


def _add_blocks(blocks: _Spans) -> _Blocks:
    lives, helds = blocks.column32(LIVE), blocks.column32(RESIDENT)
    free = empty = 0
    for live, held, counted in zip(lives, helds, blocks.column32(EMPTY), strict=True):
        if held > live:
            room = held - live
            free += room
            empty += counted if live and counted < room else room
    return _Blocks(sum(lives), sum(helds), free, empty)


def _probe(spans: _Spans, resident: Residency) -> int:
    """Their resident bytes, from one page in each of many equal stretches."""
    starts = spans.column64(START)
    offsets = [0, *accumulate(spans.column64(SIZE))]
    pages = min(offsets[-1], ADDRESS_LIMIT) // mmap.PAGESIZE
    probes = min(pages, PAGES_PROBED)
    found = 0
    for probe in range(probes):
        # A fixed place in each stretch could fall on the first page of every chunk.
        offset = int((probe + probe * GOLDEN_RATIO % 1) * pages / probes) * mmap.PAGESIZE
        index = bisect.bisect_right(offsets, offset, hi=len(starts)) - 1
        address = (starts[index] + offset - offsets[index]) % ADDRESS_LIMIT
        page = address - address % mmap.PAGESIZE
        found += resident(Span(page, mmap.PAGESIZE, 0, 0, 0, SpanKind.LARGE, 0))
    return found * pages // max(probes, 1)


def _requested_share(ledger: Ledger) -> float:
    """Of the bytes that chunks in blocks take, how many the program asked for."""
    taken = requested = 0.0
    for sample in _some_samples(ledger):
        space, slack = sample_sizes(sample)
        weight = max(1, ledger.stride / max(space, 1))
        taken += weight * space
        requested += weight * max(space - slack, 0)
    return requested / taken if taken else 1


def _some_samples(ledger: Ledger) -> Iterator[int]:
    tiles = [memoryview(tile).cast("Q") for tile in ledger.tiles.values()]
    step = sum(map(len, tiles)) // POINTS_READ + 1
    for index, points in enumerate(tiles):
        yield from filter(None, points[-index * len(points) % step :: step])


def _arena(live: int, held: int, free: int, empty: int) -> Document:
    return {
        "name": None,
        "type": "all",
        "live_bytes": live,
        "held_bytes": held,
        "pinned_bytes": free,
        "gap_bytes": free - empty,
        "empty_bytes": empty,
        "sites": [],
    }


def _row(arena: int, live: int, requested: int) -> Document:
    return {
        "id": None,
        "arena": arena,
        "samples": 0,
        "chunks": 0,
        "live_bytes": live,
        "requested_bytes": requested,
        "pinned_bytes": 0,
    }
