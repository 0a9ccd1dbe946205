"""An analysis, or the difference between two, for the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..console import Style, printable, styled
from .diff import shares_no_site, site_changes
from .model import Analysis, Process, SiteRow, Weight
from .units import change_text, size_text

NOTE_WIDTH = 88
PROCESSES_SHOWN = 8
MOMENTS = {"exit": "at exit", "ended": "ended without a clean exit"}
TOTAL = "sum of the parts"
SITE_INDENT = " " * 37

SizeText = Callable[[int, bool], str]


def describe(analysis: Analysis, weights: Sequence[Weight], top: int | None) -> str:
    sections = [_heading(analysis, ""), _breakdown(analysis)]
    for weight in weights:
        sites = sorted(filter(weight.of, analysis.sites), key=weight.of, reverse=True)
        sections.append(_ranking(f"Sites by {weight.value} bytes", sites, weight, top, size_text))
    if top is None and analysis.empty_sites:
        title = "Sites that hold nothing now"
        sections.append(_ranking(title, analysis.empty_sites, Weight.LIVE, top, size_text))
    return _join([*sections, _notes(analysis.notes)])


def describe_change(
    old: Analysis, new: Analysis, weights: Sequence[Weight], top: int | None
) -> str:
    headings = [*_heading(old, "before: "), *_heading(new, "after:  ")]
    sections: list[Iterable[str]] = [headings, _breakdown_change(old, new)]
    changes = site_changes(old, new)
    for weight in weights:
        for verb, sign in (("grew", 1), ("shrank", -1)):
            sites = [site for site in changes if weight.of(site) * sign > 0]
            sites.sort(key=weight.of, reverse=sign > 0)
            if sites or sign > 0:
                title = f"Sites whose {weight.value} bytes {verb}"
                sections.append(_ranking(title, sites, weight, top, change_text))
    notes = [
        *(f"Before: {note}" for note in old.notes if note not in new.notes),
        *(note if note in old.notes else f"After: {note}" for note in new.notes),
    ]
    if shares_no_site(old, new):
        notes.append(
            "The two have no site in common. A site's ID changes when its code is rebuilt."
        )
    return _join([*sections, _notes(notes)])


def kernel_label(analysis: Analysis) -> str:
    return "PSS, by the kernel" if analysis.is_pss else "RSS, by the kernel"


def _join(sections: Iterable[Iterable[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections) + "\n"


def _heading(analysis: Analysis, prefix: str) -> Iterator[str]:
    for process in analysis.processes[:PROCESSES_SHOWN]:
        yield styled(prefix + _process(process), Style.BOLD)
    if len(analysis.processes) > PROCESSES_SHOWN:
        yield f"{prefix}and {len(analysis.processes) - PROCESSES_SHOWN} more processes"


def _process(process: Process) -> str:
    moment = MOMENTS.get(process.moment, process.moment)
    return f"{process.program}, pid {process.pid}, policy {process.policy}, {moment}"


def _breakdown(analysis: Analysis) -> Iterator[str]:
    for part in analysis.parts:
        share = part.size / max(analysis.total_bytes, 1)
        yield f"  {part.label:<30}{size_text(part.size, part.is_estimate):>12}{share:>6.0%}"
    yield styled(f"  {TOTAL:<30}{size_text(analysis.total_bytes):>12}", Style.BOLD)
    yield f"  {kernel_label(analysis):<30}{_known(analysis.kernel_bytes):>12}"
    if totals := analysis.totals:
        yield ""
        yield f"  {'pages returned to the kernel':<30}{size_text(totals.returned_bytes, True):>12}"
        yield f"  {'pages faulted in again':<30}{size_text(totals.refaulted_bytes, True):>12}"
        yield f"  {'threads with a cache':<30}{totals.threads:>12,}"


def _breakdown_change(old: Analysis, new: Analysis) -> Iterator[str]:
    yield styled(f"  {'':<30}{'before':>12}{'after':>12}{'change':>13}", Style.BOLD)
    before, after = ({part.label: part for part in each.parts} for each in (old, new))
    for label in {**after, **before}:
        pair = before.get(label), after.get(label)
        is_estimate = any(part.is_estimate for part in pair if part)
        was, now = (part.size if part else None for part in pair)
        yield _change_line(label, was, now, is_estimate)
    if before.keys() == after.keys():
        yield styled(_change_line(TOTAL, old.total_bytes, new.total_bytes, False), Style.BOLD)
    label = kernel_label(new) if old.is_pss == new.is_pss else "RSS or PSS, by the kernel"
    yield _change_line(label, old.kernel_bytes, new.kernel_bytes, False)


def _change_line(label: str, was: int | None, now: int | None, is_estimate: bool) -> str:
    change = "" if was is None or now is None else change_text(now - was, is_estimate)
    sizes = f"{_known(was, is_estimate):>12}{_known(now, is_estimate):>12}"
    return f"  {label:<30}{sizes}{change:>13}".rstrip()


def _known(size: int | None, is_estimate: bool = False) -> str:
    return "unknown" if size is None else size_text(size, is_estimate)


def _ranking(
    title: str, sites: Sequence[SiteRow], weight: Weight, top: int | None, size: SizeText
) -> Iterator[str]:
    if not sites:
        yield styled(f"{title}: none", Style.BOLD)
        return
    yield styled(title, Style.BOLD)
    yield f"{'pinned':>12}{'live':>12}{'chunks':>11}  site"
    known = [site for site in sites if site.id is not None]
    for site in known[:top]:
        yield from _site(site, size)
    rest = [] if top is None else known[top:]
    if rest:
        is_estimate = weight is Weight.PINNED or any(site.is_estimate for site in rest)
        total = size(sum(map(weight.of, rest)), is_estimate)
        yield f"  and {len(rest)} more, with {total} {weight.value}; --top 0 lists all"
    # The remainder is many small sites, and no rival of any one.  It is shown whatever its size.
    for site in sites:
        if site.id is None:
            yield from _site(site, size)


def _site(site: SiteRow, size: SizeText) -> Iterator[str]:
    pinned = size(site.pinned_bytes, site.pinned_bytes != 0)
    sign = "+" if size is change_text and site.chunks else ""
    chunks = f"{'~' if site.is_estimate else ''}{site.chunks:{sign},}"
    margin = f"{pinned:>12}{size(site.live_bytes, site.is_estimate):>12} {chunks:>10}  "
    if not site.frames:
        yield margin + printable(site.name)
    for index, frame in enumerate(site.frames):
        line = (SITE_INDENT if index else margin) + printable(frame.name)
        if frame.name != frame.location:
            line += "  " + styled(frame.location + ", inlined" * frame.is_inlined, Style.DIM)
        yield line
    if site.lesson.words:
        yield f"{SITE_INDENT}learned: {site.lesson.words}"
    if site.arenas:
        arenas = f"arena: {', '.join(site.arenas)}"
        yield SITE_INDENT + printable(f"rule: {site.rule}   {arenas}" if site.rule else arenas)


def _notes(notes: Iterable[str]) -> Iterator[str]:
    for note in ("~ marks an estimate.", *notes):
        yield from textwrap.wrap(note, NOTE_WIDTH)
