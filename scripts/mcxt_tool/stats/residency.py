"""How much of a running process is resident.  `totals` are named as in smaps_rollup."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from .. import procfs
from .document import Kernel
from .ledger import Span
from .tally import Residency

# A pagemap entry is eight bytes, and its last has the two bits that we need.
PAGEMAP_ENTRY = 8
PAGEMAP_PRESENT = 0x80
PAGEMAP_EXCLUSIVE = 0x01
PAGES_AT_ONCE = 1 << 16
ABSENT = bytes(flags for flags in range(256) if not flags & PAGEMAP_PRESENT)
NOT_EXCLUSIVE = bytes(flags for flags in range(256) if not flags & PAGEMAP_EXCLUSIVE)


def kernel_figures(totals: dict[str, int]) -> Kernel | None:
    if "Rss" not in totals or "Anonymous" not in totals:
        return None
    return Kernel(totals["Rss"], totals["Anonymous"], totals["Rss"] - totals["Anonymous"])


@contextmanager
def residency(pid: int, totals: dict[str, int]) -> Iterator[Residency | None]:
    """Gives a way to count a span's resident bytes, or None if pagemap is closed to us."""

    @cache
    def shares_nothing() -> bool:
        # For smaps_rollup the kernel visits every page, so we ask only if a page is in doubt.
        sizes = totals if "Pss" in totals else procfs.sizes(pid, "smaps_rollup")
        return sizes.get("Pss_Anon", -1) >= sizes.get("Anonymous", 0)

    def count(flags: bytes) -> int:
        # A page that was only ever read is the kernel's zero page: present, but not in RSS.  It is
        # not exclusive, which tells it from the rest unless the process shares pages since a fork.
        # The report at exit has the same rule, in preload/modes/report/kernel.c.
        present = flags.translate(None, ABSENT)
        exclusive = present.translate(None, NOT_EXCLUSIVE)
        return len(exclusive if exclusive == present or shares_nothing() else present)

    def resident(span: Span) -> int:
        pages = sum(map(count, _page_flags(pagemap, span)))
        return max(pages * mmap.PAGESIZE - outside(span), 0)

    def outside(span: Span) -> int:
        """Where pages are larger than 4 KiB, a span may share its first and last with others."""
        end = span.start + span.size
        ends = ((span.start, span.start % mmap.PAGESIZE), (end - 1, -end % mmap.PAGESIZE))
        return sum(size for address, size in ends if size and is_resident(address))

    def is_resident(address: int) -> bool:
        return bool(count(_flags(pagemap, address // mmap.PAGESIZE, 1)))

    try:
        pagemap = os.open(f"/proc/{pid}/pagemap", os.O_RDONLY)
    except OSError:
        yield None
        return
    try:
        yield resident
    finally:
        os.close(pagemap)


def _page_flags(pagemap: int, span: Span) -> Iterator[bytes]:
    first = span.start // mmap.PAGESIZE
    end = -(-(span.start + span.size) // mmap.PAGESIZE)
    for page in range(first, end, PAGES_AT_ONCE):
        flags = _flags(pagemap, page, min(end - page, PAGES_AT_ONCE))
        if not flags:
            return
        yield flags


def _flags(pagemap: int, first_page: int, count: int) -> bytes:
    entries = os.pread(pagemap, count * PAGEMAP_ENTRY, first_page * PAGEMAP_ENTRY)
    return entries[PAGEMAP_ENTRY - 1 :: PAGEMAP_ENTRY]
