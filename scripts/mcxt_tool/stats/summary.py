"""
A ledger's totals without its sites, for a small share of the cost of tally.py.

A heap of some GiB has a million pages, as many samples, and tens of thousands of spans.  So the
spans are added up in one pass, blocks are taken to be as resident as the shim says, and only
a bounded number of samples and of other pages are looked at.  The ledger must have its tail.
"""

from __future__ import annotations

import bisect
import math
import mmap
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from . import live_document
from .document import Document, Kernel
from .ledger import ADDRESS_LIMIT, Ledger, Span, SpanKind
from .tally import Residency, sample_sizes

# Each gives its share to about 1.5%.
PAGES_PROBED = 1024
POINTS_READ = 4096
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

# Of a struct ledger_span: start, size, a block's live, resident and empty bytes, and the kind.
SPAN_FIELDS = struct.Struct("<QQIII2xBx")

_Range = tuple[int, int]  # a start and a size


class _Spans(NamedTuple):
    live: int  # in blocks, as the next three are
    held: int
    free: int  # in resident pages
    empty: int  # the part of that in pages with no chunk
    large: list[_Range]
    requested: int  # of the large chunks
    jemalloc: list[_Range]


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
    spans = _add_up(ledger)
    in_large = held = min(sum(size for _, size in spans.large), ADDRESS_LIMIT)
    if resident is not None:
        held = _probe(spans.large, resident)
        document["heap"]["jemalloc_bytes"] = _probe(spans.jemalloc, resident)
    if kernel is not None:
        others = spans.held + ledger.metadata_bytes + document["heap"]["jemalloc_bytes"]
        held = min(held, max(kernel.anonymous_bytes - others, 0))
    document["arenas"] = [
        _arena(spans.live, spans.held, spans.free, spans.empty),
        _arena(in_large, held, 0, 0),
    ]
    document["sites"] = [
        _row(0, spans.live, round(spans.live * _requested_share(ledger))),
        _row(1, in_large, min(spans.requested, in_large)),
    ]
    return document


def _add_up(ledger: Ledger) -> _Spans:
    """This loop is most of the cost, so it calls nothing for a block, and makes no Span."""
    block = int(SpanKind.BLOCK)
    all_live = all_held = free = empty = requested = 0
    large, jemalloc = [], []
    for start, size, live, held, counted, kind in SPAN_FIELDS.iter_unpack(ledger.span_table):
        if start and kind == block:
            all_live += live
            all_held += held
            if held > live:
                room = held - live
                free += room
                empty += counted if live and counted < room else room
        elif start and kind == SpanKind.LARGE:
            large.append((start, size))
            requested += held << 32 | live  # The two are its halves.
        elif start and kind == SpanKind.JEMALLOC:
            jemalloc.append((start, size))
    return _Spans(all_live, all_held, free, empty, large, requested, jemalloc)


def _probe(ranges: Sequence[_Range], resident: Residency) -> int:
    """Their resident bytes, from one page in each of many equal stretches."""
    starts = [start for start, _ in ranges]
    offsets = [0, *accumulate(size for _, size in ranges)]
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
