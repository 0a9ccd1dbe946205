"""What changed between two analyses."""

from __future__ import annotations

from dataclasses import replace

from .model import Analysis, SiteRow


def site_changes(old: Analysis, new: Analysis) -> list[SiteRow]:
    """A row of differences for each site that changed.  One that has gone keeps its old names."""
    before = {site.id: site for site in old.sites}
    after = {site.id: site for site in new.sites}
    changes = (
        _difference(before.get(key) or _emptied(site), after.get(key) or _emptied(site))
        for key, site in {**before, **after}.items()
    )
    return [change for change in changes if change.live_bytes or change.pinned_bytes]


def shares_no_site(old: Analysis, new: Analysis) -> bool:
    before, after = ({site.id for site in each.sites} - {None} for each in (old, new))
    return bool(before and after) and before.isdisjoint(after)


def _emptied(site: SiteRow) -> SiteRow:
    return replace(site, chunks=0, live_bytes=0, requested_bytes=0, pinned_bytes=0, rule=None)


def _difference(old: SiteRow, new: SiteRow) -> SiteRow:
    return replace(
        new,
        chunks=new.chunks - old.chunks,
        live_bytes=new.live_bytes - old.live_bytes,
        requested_bytes=new.requested_bytes - old.requested_bytes,
        pinned_bytes=new.pinned_bytes - old.pinned_bytes,
        is_estimate=old.is_estimate or new.is_estimate,
    )
