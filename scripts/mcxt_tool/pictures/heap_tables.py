"""The page's account of one heap: the parts of its RSS, and the sites that hold it."""

from __future__ import annotations

from collections.abc import Sequence

from ..stats.model import Analysis, Frame, Part, SiteRow
from ..stats.units import size_text
from .markup import NOTHING, Markup, join, lines, tag
from .timeline import shortened
from .widgets import bar, copyable, heading, remarks, table

# By each of the two rankings.  A page of thousands of rows is too heavy to forward.
MOST_SITES = 100
NAME_CHARACTERS = 110
CALLER_CHARACTERS = 40
SITES_LEGEND = (
    "Pinned is the free space that a site's live chunks keep from going back to the kernel. "
    "Open a site for its stack, and for the MCXT_RULES rule that selects it."
)


def breakdown(analysis: Analysis) -> Markup:
    headings = [heading("Part"), heading("Size", "number"), heading("Share", "number"), tag("td")]
    rows = [_part_row(part, analysis) for part in analysis.parts]
    total = f"~ marks an estimate. Total: {size_text(analysis.total_bytes)}"
    if analysis.kernel_bytes is not None:
        total += f", against the kernel's {size_text(analysis.kernel_bytes)}"
    words = [f"{total}.", *_totals(analysis), *analysis.notes]
    return lines([table("parts", headings, rows), remarks(words)])


def sites(analysis: Analysis) -> Markup:
    if not analysis.sites:
        return tag("p", "No site holds live chunks in the shim's arenas.", class_="faint")
    leaders = {*analysis.sites[:MOST_SITES], *analysis.sites_by_live[:MOST_SITES]}
    leaders |= {site for site in analysis.sites if site.id is None}
    headings = [
        heading("Site"),
        heading("Pinned", "number", "descending"),
        heading("Live", "number"),
        heading("Chunks", "number"),
    ]
    most = max(max(site.pinned_bytes, site.live_bytes) for site in analysis.sites)
    rows = (_site_row(site, most) for site in analysis.sites if site in leaders)
    left_out = _left_out([site for site in analysis.sites if site not in leaders])
    return lines(
        [
            tag("p", SITES_LEGEND, class_="faint"),
            table("sites", headings, rows),
            remarks([*left_out, *analysis.hints]),
        ]
    )


def _totals(analysis: Analysis) -> list[str]:
    totals = analysis.totals
    if totals is None:
        return []
    returned = size_text(totals.returned_bytes, is_estimate=True)
    refaulted = size_text(totals.refaulted_bytes, is_estimate=True)
    return [
        f"Pages returned to the kernel: {returned}. Faulted in again: {refaulted}. "
        f"Threads with a cache: {totals.threads:,}."
    ]


def _part_row(part: Part, analysis: Analysis) -> Markup:
    share = part.size / analysis.total_bytes if analysis.total_bytes else 0
    return tag(
        "tr",
        tag("th", part.label, scope="row"),
        tag("td", size_text(part.size, part.is_estimate), class_="number"),
        tag("td", f"{share:.0%}", class_="number"),
        tag("td", bar(part.size, max(each.size for each in analysis.parts))),
    )


def _site_row(site: SiteRow, most: int) -> Markup:
    def cell(title: str, key: int, *content: str) -> Markup:
        return tag("td", *content, class_="number", data_key=key, data_title=title)

    def size_cell(title: str, size: int, is_estimate: bool) -> Markup:
        return cell(title, size, size_text(size, is_estimate), bar(size, most))

    return tag(
        "tr",
        tag("th", _site_details(site), scope="row"),
        size_cell("Pinned", site.pinned_bytes, is_estimate=True),
        size_cell("Live", site.live_bytes, site.is_estimate),
        cell("Chunks", site.chunks, f"{'~' * site.is_estimate}{site.chunks:,}"),
    )


def _site_details(site: SiteRow) -> Markup:
    # Most programs allocate through a wrapper, so it takes the callers to tell sites apart.
    callers = " ".join(f"← {shortened(each.name, CALLER_CHARACTERS)}" for each in site.frames[1:])
    summary = tag(
        "summary", tag("code", shortened(site.name, NAME_CHARACTERS)), tag("small", callers)
    )
    facts = [f"{size_text(site.requested_bytes, site.is_estimate)} requested", *site.arenas]
    if site.lesson.words:
        facts.append(site.lesson.words)
    if site.is_estimate:
        facts.append(f"estimated from {site.samples:,} sample{'s' * (site.samples != 1)}")
    return tag(
        "details",
        summary,
        copyable("pre", lines(map(_frame_text, site.frames))) if site.frames else NOTHING,
        copyable("pre", site.rule) if site.rule else NOTHING,
        tag("small", join(facts, " · ")),
    )


def _frame_text(frame: Frame) -> str:
    words = [frame.function, frame.location, "(inlined)" if frame.is_inlined else None]
    return "  ".join(word for word in words if word)


def _left_out(rest: Sequence[SiteRow]) -> list[str]:
    if not rest:
        return []
    pinned = size_text(sum(site.pinned_bytes for site in rest))
    live = size_text(sum(site.live_bytes for site in rest))
    return [f"Smaller sites left out: {len(rest):,}, with ~{pinned} pinned and ~{live} live."]
