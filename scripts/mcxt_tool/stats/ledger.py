"""
Reads a MCXT_LIVE file, whose layout is in preload/pages/ledger_format.h.

The process may be writing meanwhile, and may have written anything, so the file is copied and
never mapped, and no offset or number in it is trusted.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import BinaryIO, NamedTuple

from ..errors import CommandError
from .model import LIFETIMES, Lesson, Totals

MAGIC = b"mcxtlive"
VERSION = 1
POLICIES = ("auto", "aset", "generation", "slab", "bump", "jemalloc", "system")
ARENA_TYPES = range(POLICIES.index("aset"), POLICIES.index("bump") + 1)
FLAG_CHECK = 1
FLAG_INCOMPLETE = 2
FLAG_BACKGROUND = 4
DECAY_WORDS = {(1 << 64) - 1: None, (1 << 64) - 2: "never"}
ADDRESS_LIMIT = 1 << 57
RECORD_ALIGNMENT = 8
RECORD_LIMIT = 1 << 20  # far above any real record; it bounds what one read can ask for

HEADER = struct.Struct("<8sIIQIIIIQQ256s")
HEADER_TAIL = struct.Struct("<QQQQI4x")  # follows the header, except in older files
RECORD = struct.Struct("<II")
SITE = struct.Struct("<IIQ8Q")
LESSON = struct.Struct("<B?")  # follows a site, except in older files
PAIR = struct.Struct("<II")
RULE = struct.Struct("<IBBBx")
COUNTERS = struct.Struct("<17Q")
THREAD_CACHE = struct.Struct("<Q")  # follows the counters, if the header has its tail
SPAN = struct.Struct("<QQQIHBB")
SPANS = struct.Struct(f"{128 * SPAN.size}s")
TILE = struct.Struct(f"<Q{512 * 8}s")


class Kind(IntEnum):
    MODULE = 1
    SITE = 2
    ARENA = 3
    MEMBER = 4
    RULE = 5
    COUNTERS = 6
    SPANS = 7
    TILE = 8


class SpanKind(IntEnum):
    BLOCK = 1
    LARGE = 2
    JEMALLOC = 3


class Module(NamedTuple):
    name: str
    path: str
    build_id: str


class Site(NamedTuple):
    id: int
    frames: list[tuple[int, int]]  # the module's key in Ledger.modules, and the offset in it
    lesson: Lesson


class Arena(NamedTuple):
    name: str
    rule: int  # its index plus 1, or 0


class Rule(NamedTuple):
    text: str
    origin: str
    line: int
    policy: str
    in_program: bool
    matched: bool


class Span(NamedTuple):
    start: int
    size: int
    detail: int  # the union: see the three properties
    site: int  # a large chunk's; for a block, see `empty`
    arena: int
    kind: int
    type: int

    @property
    def live(self) -> int:
        return min(self.detail & 0xFFFFFFFF, self.size)

    @property
    def resident(self) -> int:
        return min(self.detail >> 32, self.size) if self.kind == SpanKind.BLOCK else self.size

    @property
    def empty(self) -> int:
        """A block's resident pages that were empty when last counted.  0 in older files."""
        return self.site

    @property
    def requested(self) -> int:
        return min(self.detail, self.size)

    @property
    def is_sound(self) -> bool:
        """False for an unused entry, and for one caught half written."""
        if not 0 < self.start < self.start + self.size <= ADDRESS_LIMIT:
            return False
        in_arena = self.kind in (SpanKind.BLOCK, SpanKind.LARGE) and self.type in ARENA_TYPES
        return in_arena or self.kind == SpanKind.JEMALLOC


class HeaderTail(NamedTuple):
    returned_bytes: int
    refaulted_bytes: int
    elapsed_ms: int
    decay_ms: int
    threads: int

    @property
    def decay(self) -> str | None:
        """As MCXT_DECAY would have it."""
        return DECAY_WORDS.get(self.decay_ms, f"{self.decay_ms}ms")


@dataclass
class Ledger:
    pid: int
    program: str
    policy: str
    flags: int
    stride: int
    cached_bytes: int
    metadata_bytes: int
    tail: HeaderTail | None = None
    thread_cache_sum: int = 0
    modules: dict[int, Module] = field(default_factory=dict)
    sites: dict[int, Site] = field(default_factory=dict)
    arenas: dict[int, Arena] = field(default_factory=dict)
    members: dict[int, list[int]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    counters: list[int] = field(default_factory=lambda: [0] * (COUNTERS.size // 8))
    span_table: bytearray = field(default_factory=bytearray)  # the entries, as the file has them
    tiles: dict[int, bytes] = field(default_factory=dict)  # by first point

    @cached_property
    def spans(self) -> list[Span]:
        """Those in use.  Making them costs more than all the rest of the reading."""
        return [
            span for span in map(Span._make, SPAN.iter_unpack(self.span_table)) if span.is_sound
        ]

    def served(self, policy: str) -> tuple[int, int]:
        """Calls and bytes."""
        first = 2 * POLICIES.index(policy)
        return self.counters[first], self.counters[first + 1]

    @property
    def frees(self) -> tuple[int, int]:
        """jemalloc's and foreign."""
        return self.counters[-3], self.counters[-2]

    @property
    def jemalloc_live_bytes(self) -> int:
        # One thread's free can be read without another's allocation, which wraps the sum.
        return self.counters[-1] if self.counters[-1] < ADDRESS_LIMIT else 0

    @property
    def totals(self) -> Totals | None:
        """None for an older file."""
        tail = self.tail
        if tail is None:
            return None
        # This sum can wrap in the same way.
        cached = self.thread_cache_sum if self.thread_cache_sum < ADDRESS_LIMIT else 0
        return Totals(
            tail.threads, cached, tail.returned_bytes, tail.refaulted_bytes, tail.elapsed_ms
        )


def read_ledger(file: BinaryIO, name: str, with_records: bool = True) -> Ledger:
    file.seek(0)
    header = file.read(HEADER.size)
    if not header.startswith(MAGIC):
        raise CommandError(f"{name} is not a MCXT_LIVE file")
    if len(header) < HEADER.size:
        raise CommandError(f"{name} is truncated: it ends inside its header")
    _, version, first, used, pid, flags, policy, stride, cached, metadata, program = HEADER.unpack(
        header
    )
    if version > VERSION:
        raise CommandError(
            f"{name} is a version {version} live file, from a newer mcxt: "
            f"this one reads version {VERSION}"
        )
    size = os.fstat(file.fileno()).st_size
    if size < used:
        raise CommandError(f"{name} is truncated: it has {size} of its {used} bytes")
    if version < 1 or not HEADER.size <= first <= used or policy >= len(POLICIES) or stride == 0:
        raise CommandError(f"{name} is damaged: its header makes no sense")

    ledger = Ledger(pid, _strings(program, 1)[0], POLICIES[policy], flags, stride, cached, metadata)
    offset = first
    try:
        if first >= HEADER.size + HEADER_TAIL.size:
            ledger.tail = HeaderTail._make(HEADER_TAIL.unpack(file.read(HEADER_TAIL.size)))
        file.seek(first)
        while with_records and offset < used:
            offset += _read_record(ledger, file, offset, used - offset)
    except (struct.error, ValueError, IndexError):
        raise CommandError(f"{name} is damaged: the record at byte {offset} is bad") from None
    return ledger


def _read_record(ledger: Ledger, file: BinaryIO, offset: int, room: int) -> int:
    """Returns its size.  A kind that we do not know is a later addition, and is skipped."""
    kind, size = RECORD.unpack(file.read(RECORD.size))
    if not RECORD.size <= size <= min(room, RECORD_LIMIT) or size % RECORD_ALIGNMENT:
        raise ValueError
    _take_record(ledger, kind, offset, file.read(size - RECORD.size))
    return int(size)


def _take_record(ledger: Ledger, kind: int, offset: int, body: bytes) -> None:
    match kind:
        case Kind.MODULE:
            ledger.modules[offset] = Module(*_strings(body, 3))
        case Kind.SITE:
            number, depth, site_id, *words = SITE.unpack_from(body)
            frames = list(zip(words[::2], words[1::2], strict=True))
            ledger.sites[number] = Site(site_id, frames[:depth], _lesson(body[SITE.size :]))
        case Kind.ARENA:
            number, rule = PAIR.unpack_from(body)
            ledger.arenas[number] = Arena(_strings(body[PAIR.size :], 1)[0], rule)
        case Kind.MEMBER:
            arena, site = PAIR.unpack_from(body)
            ledger.members.setdefault(arena, []).append(site)
        case Kind.RULE:
            line, policy, in_program, matched = RULE.unpack_from(body)
            text, origin = _strings(body[RULE.size :], 2)
            rule = Rule(text, origin, line, POLICIES[policy], bool(in_program), bool(matched))
            ledger.rules.append(rule)
        case Kind.COUNTERS:
            pairs = zip(ledger.counters, COUNTERS.unpack_from(body), strict=True)
            ledger.counters = [(total + part) % (1 << 64) for total, part in pairs]
            if ledger.tail:
                (cached,) = THREAD_CACHE.unpack_from(body, COUNTERS.size)
                ledger.thread_cache_sum = (ledger.thread_cache_sum + cached) % (1 << 64)
        case Kind.SPANS:
            ledger.span_table += SPANS.unpack_from(body)[0]
        case Kind.TILE:
            first_point, samples = TILE.unpack_from(body)
            ledger.tiles[first_point] = samples


def _lesson(data: bytes) -> Lesson:
    lifetime, in_cohort = LESSON.unpack_from(data) if data else (0, False)
    return Lesson(dict(enumerate(LIFETIMES, 1)).get(lifetime), in_cohort)


def _strings(data: bytes, count: int) -> list[str]:
    strings = data.split(b"\0", count)[:count]
    if len(strings) < count:
        raise ValueError
    return [string.decode(errors="replace") for string in strings]
