"""Checks a mcxt-stats document, which docs/formats.md describes, and gives its members types."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from ..errors import CommandError
from .model import Frame, Lesson, Process, Totals

FORMAT = "mcxt-stats"
VERSION = 1
NUMBER_LIMIT = 1 << 64
COHORT = ("cohort", "bump")  # an arena's name and type

Document = dict[str, Any]


class Kernel(NamedTuple):
    rss_bytes: int
    anonymous_bytes: int
    file_bytes: int


class Site(NamedTuple):
    id: str | None
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Holding:
    """What one site has in one arena."""

    site: Site
    samples: int
    chunks: int
    live_bytes: int
    requested_bytes: int
    pinned_bytes: int  # the row's gap_bytes, unless it is from an older shim


@dataclass(frozen=True)
class Arena:
    name: str | None
    type: str
    live_bytes: int
    held_bytes: int
    pinned_bytes: int  # the arena's gap_bytes, unless it is from an older shim
    empty_bytes: int
    untouched_bytes: int  # live, but not resident
    members: list[Site]
    holdings: list[Holding]
    cache_gap_bytes: int = 0  # what thread_caches.py has taken out of pinned_bytes

    @property
    def occupied_bytes(self) -> int:
        """The resident bytes that chunks take, whether the program or a thread's cache has them."""
        return self.held_bytes - self.pinned_bytes - self.cache_gap_bytes - self.empty_bytes


@dataclass(frozen=True)
class Report:
    process: Process
    is_complete: bool
    kernel: Kernel | None
    cached_bytes: int
    metadata_bytes: int
    jemalloc_bytes: int
    system_calls: int
    arenas: list[Arena]
    rules: dict[str, bool]  # whether each that is for this program has matched
    lessons: dict[Site, Lesson]
    decay: str | None
    background: bool
    pss: Kernel | None  # the kernel's figures, with each shared page divided among its users


class _Object:
    """A JSON object that knows where it is, so that a message can name a bad member."""

    def __init__(self, value: object, source: str, place: str = "") -> None:
        if not isinstance(value, dict):
            raise CommandError(f"{source} is damaged: {place[:-1] or 'it'} is not an object")
        self._members = value
        self._source = source
        self._place = place

    def refuse(self, key: str, wanted: str) -> NoReturn:
        fault = f"is not {wanted}" if key in self._members else "is missing"
        raise CommandError(f"{self._source} is damaged: {self._place}{key} {fault}")

    def is_null(self, key: str) -> bool:
        return self._members.get(key) is None

    def flag(self, key: str) -> bool:
        value = self._members.get(key)
        return value if isinstance(value, bool) else self.refuse(key, "true or false")

    def number(self, key: str) -> int:
        value = self._members.get(key)
        if type(value) is not int or not 0 <= value < NUMBER_LIMIT:
            self.refuse(key, "a whole number of 64 bits")
        return value

    def optional_number(self, key: str, otherwise: int) -> int:
        return otherwise if self.is_null(key) else self.number(key)

    def text(self, key: str) -> str:
        value = self._members.get(key)
        return value if isinstance(value, str) else self.refuse(key, "a string")

    def word(self, key: str, pattern: str, wanted: str) -> str:
        """For a member that goes into a rule or a path."""
        value = self.text(key)
        return value if re.fullmatch(pattern, value) else self.refuse(key, wanted)

    def optional_text(self, key: str) -> str | None:
        return None if self.is_null(key) else self.text(key)

    def child(self, key: str) -> _Object:
        if key not in self._members:
            self.refuse(key, "an object")
        return _Object(self._members[key], self._source, f"{self._place}{key}.")

    def children(self, key: str) -> list[_Object]:
        items = self._members.get(key)
        if not isinstance(items, list):
            self.refuse(key, "a list")
        return [
            _Object(item, self._source, f"{self._place}{key}[{index}].")
            for index, item in enumerate(items)
        ]


def parse_report(document: object, source: str = "the report") -> Report:
    root = _Object(document, source)
    heap = root.child("heap")
    arenas = [_arena(arena) for arena in root.children("arenas")]
    for row in root.children("sites"):
        if row.number("arena") >= len(arenas):
            row.refuse("arena", "the index of an arena")
        arenas[row.number("arena")].holdings.append(_holding(row))
    return Report(
        _process(root),
        root.flag("is_complete"),
        None if root.is_null("kernel") else _kernel(root.child("kernel")),
        heap.number("cached_bytes"),
        heap.number("metadata_bytes"),
        heap.number("jemalloc_bytes"),
        root.child("served").child("system").number("calls"),
        arenas,
        {} if root.is_null("rules") else _rules(root.children("rules")),
        {} if root.is_null("learned") else _lessons(root.children("learned")),
        root.optional_text("decay"),
        not root.is_null("background") and root.flag("background"),
        None if root.is_null("kernel") else _pss(root.child("kernel")),
    )


def _process(root: _Object) -> Process:
    totals = None if root.is_null("pages") else _totals(root)
    return Process(
        root.number("pid"), root.text("program"), root.text("policy"), root.text("moment"), totals
    )


def _totals(root: _Object) -> Totals:
    pages = root.child("pages")
    return Totals(
        root.number("threads"),
        root.child("heap").number("thread_cache_bytes"),
        pages.number("returned_bytes"),
        pages.number("refaulted_bytes"),
        pages.number("elapsed_ms"),
    )


def _lessons(rows: list[_Object]) -> dict[Site, Lesson]:
    return {
        _site(row): Lesson(row.optional_text("lifetime"), row.flag("in_cohort"))
        for row in rows
        if not row.is_null("id")
    }


def _rules(rules: list[_Object]) -> dict[str, bool]:
    return {
        f"{rule.text('origin')}:{rule.number('line')}: {rule.text('text')}": rule.flag("matched")
        for rule in rules
        if rule.flag("in_program")
    }


def _kernel(kernel: _Object) -> Kernel:
    return Kernel(*map(kernel.number, Kernel._fields))


def _pss(kernel: _Object) -> Kernel | None:
    if kernel.is_null("pss_bytes"):
        return None
    total, anonymous = kernel.number("pss_bytes"), kernel.number("anonymous_pss_bytes")
    return Kernel(total, anonymous, max(total - anonymous, 0))


def _arena(arena: _Object) -> Arena:
    live, held = arena.number("live_bytes"), arena.number("held_bytes")
    free = min(arena.number("pinned_bytes"), held)
    gaps = min(arena.optional_number("gap_bytes", free), held)
    return Arena(
        arena.optional_text("name"),
        arena.word("type", "[a-z]+", "an arena's type"),
        live,
        held,
        gaps,
        min(arena.optional_number("empty_bytes", 0), held - gaps),
        max(live - (held - free), 0),
        [_site(site) for site in arena.children("sites")],
        holdings=[],
    )


def _holding(row: _Object) -> Holding:
    live = row.number("live_bytes")
    return Holding(
        _site(row),
        row.number("samples"),
        row.number("chunks"),
        live,
        min(row.number("requested_bytes"), live),
        row.optional_number("gap_bytes", row.number("pinned_bytes")),
    )


def _site(site: _Object) -> Site:
    if site.is_null("id"):
        return Site(None, ())
    site_id = site.word("id", "[0-9a-f]{16}", "16 hexadecimal digits")
    return Site(site_id, tuple(map(_frame, site.children("frames"))))


def _frame(frame: _Object) -> Frame:
    return Frame(
        frame.optional_text("function"),
        frame.optional_text("module"),
        frame.number("offset"),
        frame.optional_text("path"),
        frame.optional_text("build_id"),
    )
