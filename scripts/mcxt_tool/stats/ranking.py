"""Gives each arena's pinned bytes to sites, and ranks the sites."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .document import COHORT, Arena, Holding, Report, Site
from .model import Lesson, SiteRow

# Where the samples explain less than half of an arena's free space, the rest is in blocks that
# no sample fell in, and nothing says that the sampled sites are the ones to blame.
LARGEST_SCALE = 2
UNKNOWN_SITE = Site(None, ())

# These hold chunks of sites that they do not list, so they are nobody's own.
SHARED_ARENAS = ("common", "cohort")


def rank_sites(reports: Sequence[Report]) -> list[SiteRow]:
    by_id: defaultdict[str | None, list[tuple[Arena, Holding]]] = defaultdict(list)
    lessons: defaultdict[str | None, list[tuple[int, Lesson]]] = defaultdict(list)
    for report in reports:
        held: Counter[str | None] = Counter()
        for arena in report.arenas:
            for holding in _share_out(arena):
                by_id[holding.site.id].append((arena, holding))
                held[holding.site.id] += holding.live_bytes + holding.pinned_bytes
        for site, lesson in report.lessons.items():
            lessons[site.id].append((held[site.id], lesson))
    rows = [_merge(pairs, _weightiest(lessons[site_id])) for site_id, pairs in by_id.items()]
    return sorted(
        rows, key=lambda row: (row.id is None, -row.pinned_bytes, -row.live_bytes, row.id or "")
    )


def empty_sites(reports: Sequence[Report], ranked: Sequence[SiteRow]) -> list[SiteRow]:
    """Those that something has been learned of, and that no ranking has."""
    shown = {row.id for row in ranked if row.live_bytes or row.pinned_bytes}
    rows = {
        site.id: SiteRow(site.id, site.frames, (), 0, 0, 0, 0, 0, False, None, lesson)
        for report in reports
        for site, lesson in report.lessons.items()
        if lesson.words and site.id not in shown
    }
    return sorted(rows.values(), key=lambda row: (row.lesson.words, row.id or ""))


def _weightiest(lessons: Sequence[tuple[int, Lesson]]) -> Lesson:
    """Processes learn apart, and may differ."""
    return max(lessons, key=lambda pair: pair[0], default=(0, Lesson()))[1]


def _share_out(arena: Arena) -> Iterator[Holding]:
    """The arena's holdings, with pinned bytes that add up to its own."""
    sampled = sum(holding.pinned_bytes for holding in arena.holdings)
    explained = min(arena.pinned_bytes, sampled * LARGEST_SCALE)
    so_far = given = 0
    for holding in arena.holdings:
        # Rounding the running total leaves no stray bytes.
        so_far += holding.pinned_bytes
        share = so_far * explained // max(sampled, 1) - given
        given += share
        yield replace(holding, pinned_bytes=share)
    if explained < arena.pinned_bytes:
        is_own = len(arena.members) == 1 and arena.name not in SHARED_ARENAS
        site = arena.members[0] if is_own else UNKNOWN_SITE
        yield Holding(site, 0, 0, 0, 0, arena.pinned_bytes - explained)


def _merge(pairs: Sequence[tuple[Arena, Holding]], lesson: Lesson) -> SiteRow:
    holdings = [holding for _, holding in pairs]
    site = holdings[0].site
    places: Counter[tuple[str, str]] = Counter()
    for arena, holding in pairs:
        places[arena.name or "own", arena.type] += holding.live_bytes + holding.pinned_bytes
    arenas = [place for place, _ in places.most_common()]
    live_bytes = sum(holding.live_bytes for holding in holdings)
    return SiteRow(
        id=site.id,
        frames=site.frames,
        arenas=tuple(f"{name} ({kind})" for name, kind in arenas),
        chunks=sum(holding.chunks for holding in holdings),
        live_bytes=live_bytes,
        requested_bytes=sum(holding.requested_bytes for holding in holdings),
        pinned_bytes=sum(holding.pinned_bytes for holding in holdings),
        samples=sum(holding.samples for holding in holdings),
        # A holding of no chunks stands for survivors that every sample missed.
        is_estimate=any(holding.samples or not holding.chunks for holding in holdings),
        # With nothing live, there is nothing that a rule is known to move.
        rule=_rule(site, arenas[0], lesson) if live_bytes else None,
        lesson=lesson,
    )


def _rule(site: Site, arena: tuple[str, str], lesson: Lesson) -> str | None:
    """Any rule would take a site out of the cohort, and so away from the rest of its groups."""
    if site.id is None or lesson.in_cohort:
        return None
    # Other sites' chunks are there only in place of a slab's.
    return f"{'slab' if arena == COHORT else arena[1]} site={site.id}"
