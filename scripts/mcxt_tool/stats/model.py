"""What an analysis finds.  Every string in it may be a stranger's text."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

# As reports name them, in the order that live files number them from 1.
LIFETIMES = {
    "brief": "dies soon",
    "burst": "dies with the burst",
    "alone": "a few survive one by one",
    "grouped": "a few survive in groups",
    "lasting": "lasts",
}


@dataclass(frozen=True)
class Frame:
    """One function on a site's stack.  Inlining gives several with the same offset."""

    function: str | None  # demangled
    module: str | None
    offset: int  # the return address, as an address in the ELF file
    path: str | None = None  # the module's
    build_id: str | None = None
    file: str | None = None  # the source's
    line: int | None = None
    is_inlined: bool = False  # into the frame that follows

    @property
    def address(self) -> str:
        return f"{self.module or '?'}+{self.offset:#x}"

    @property
    def name(self) -> str:
        return self.function or self.address

    @property
    def location(self) -> str:
        """FILE:LINE where there is debug information, and otherwise MODULE+OFFSET."""
        return f"{self.file}:{self.line}" if self.file and self.line else self.address


@dataclass(frozen=True)
class Lesson:
    """What the shim has learned of a site."""

    lifetime: str | None = None  # one of LIFETIMES, unless it is from a newer mcxt
    in_cohort: bool = False

    @property
    def words(self) -> str:
        """Empty if there is nothing to say."""
        place = "now side by side in the cohort" if self.in_cohort else None
        return "; ".join(filter(None, (LIFETIMES.get(self.lifetime or ""), place)))


@dataclass(frozen=True)
class SiteRow:
    """One call site, over all arenas and processes."""

    id: str | None  # None in the one row for what no site can be given
    frames: tuple[Frame, ...]  # innermost first
    arenas: tuple[str, ...]  # as "common (aset)"
    chunks: int
    live_bytes: int  # with rounding and headers
    requested_bytes: int
    pinned_bytes: int  # always an estimate
    samples: int
    is_estimate: bool  # of chunks, live_bytes and requested_bytes
    rule: str | None  # as "slab site=5f0c2a9d81e4b736"
    lesson: Lesson = Lesson()

    @property
    def name(self) -> str:
        if self.frames:
            return self.frames[0].name
        return "(unattributed)" if self.id is None else f"site={self.id}"


class Weight(Enum):
    """What sites are ranked by."""

    PINNED = "pinned"
    LIVE = "live"

    def of(self, site: SiteRow) -> int:
        return site.pinned_bytes if self is Weight.PINNED else site.live_bytes


@dataclass(frozen=True)
class Part:
    """One share of RSS."""

    key: str  # one of breakdown.LABELS
    label: str
    size: int
    is_estimate: bool


@dataclass(frozen=True)
class Totals:
    """What the shim counts as it goes.  None of it rests on samples."""

    threads: int  # that have a cache
    thread_cache_bytes: int
    returned_bytes: int  # of pages given back to the kernel, since the start or the fork
    refaulted_bytes: int  # of pages taken from it in place of those
    elapsed_ms: int  # that those two were counted over


@dataclass(frozen=True)
class Process:
    pid: int
    program: str
    policy: str
    moment: str  # exit, running or ended
    totals: Totals | None = None  # None from an older shim


@dataclass(frozen=True)
class Analysis:
    processes: tuple[Process, ...]
    parts: tuple[Part, ...]  # in the order to show them; no "not heap" without the kernel's figure
    kernel_bytes: int | None  # the RSS that the parts should add up to
    untouched_bytes: int  # live, but never touched, so in no part
    sites: tuple[SiteRow, ...]  # by pinned bytes, most first; then the row that is no site
    notes: tuple[str, ...]  # sentences that belong with the figures
    hints: tuple[str, ...]  # how to get better names
    empty_sites: tuple[SiteRow, ...] = ()  # those with a lesson, and no bytes to be ranked by
    is_pss: bool = False  # whether all of its sizes are shares of PSS, and not of RSS

    @property
    def total_bytes(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def totals(self) -> Totals | None:
        """Over all the processes, with the longest time.  None if any is from an older shim."""
        known = [process.totals for process in self.processes if process.totals]
        if not known or len(known) < len(self.processes):
            return None
        return Totals(
            sum(each.threads for each in known),
            sum(each.thread_cache_bytes for each in known),
            sum(each.returned_bytes for each in known),
            sum(each.refaulted_bytes for each in known),
            max(each.elapsed_ms for each in known),
        )

    @property
    def sites_by_live(self) -> tuple[SiteRow, ...]:
        return tuple(sorted(self.sites, key=lambda site: (site.id is None, -site.live_bytes)))
