"""Names a setting, where the figures point to one that is not in effect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..console import printable
from .breakdown import split_rss
from .document import Report
from .units import size_text

MIB = 1 << 20

# About 5,000 faults a second, which is where they near 1% of a core, and for more than a start-up.
# The text report has the same two, in preload/modes/report/text_format.c.
MANY_REFAULTS_PER_SECOND = 20 * MIB
LEAST_REFAULTED = 256 * MIB

# A cache is worth a setting when it is large both in itself and as a share of the memory.
LEAST_CACHE = 8 * MIB
LEAST_CACHE_SHARE = 0.1


def advise(reports: Sequence[Report]) -> Iterator[str]:
    """Processes that have the same settings are judged together, as a pool's workers are."""
    for decay, background in dict.fromkeys((each.decay, each.background) for each in reports):
        # An older shim does not say what its settings were.
        alike = [
            report
            for report in reports
            if report.process.totals and (report.decay, report.background) == (decay, background)
        ]
        yield from _on_refaults(alike, decay)
        yield from _on_caches(alike, decay, background)


def _on_refaults(reports: Sequence[Report], decay: str | None) -> Iterator[str]:
    totals = [report.process.totals for report in reports if report.process.totals]
    refaulted = sum(each.refaulted_bytes for each in totals)
    rate = refaulted * 1000 // max([1, *(each.elapsed_ms for each in totals)])
    if refaulted < LEAST_REFAULTED or rate < MANY_REFAULTS_PER_SECOND or decay == "never":
        return
    setting = "MCXT_DECAY=10s" if decay is None else f"A longer MCXT_DECAY than {printable(decay)}"
    yield (
        f"Returned pages have been faulted in again at about {size_text(rate)} a second, which "
        f"costs system time. {setting} would keep them from one burst to the next."
    )


def _on_caches(reports: Sequence[Report], decay: str | None, background: bool) -> Iterator[str]:
    total = sum(part.size for part in split_rss(reports))
    least = max(LEAST_CACHE, LEAST_CACHE_SHARE * total)
    # At exit, the empty pages are only what the teardown has left.
    pages = _part([each for each in reports if each.process.moment != "exit"], "cached")
    if pages >= least and decay and decay != "0ms":
        yield (
            f"{size_text(pages)} of empty pages are kept under MCXT_DECAY={printable(decay)}. "
            "A shorter time, or no setting, would return them sooner."
        )
    returnable = _part(reports, "thread_caches") + (0 if decay == "never" else pages)
    if returnable >= least and not background:
        yield (
            f"{size_text(returnable)} is cached, and stays for as long as the threads make no "
            "calls. If they are idle, MCXT_BACKGROUND=1 would return it."
        )


def _part(reports: Sequence[Report], key: str) -> int:
    return sum(part.size for part in split_rss(reports) if part.key == key)
