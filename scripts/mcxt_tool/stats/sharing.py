"""
Counts the pages that processes share once, as PSS does.

The kernel gives a process's share of its anonymous pages as one figure, and does not say which of
them are shared.  So each part of its heap, and each site, is scaled by the same factor.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TypeVar

from .document import Arena, Holding, Report

Figures = TypeVar("Figures", Report, Arena, Holding)


def applies_to(reports: Sequence[Report]) -> bool:
    return len(reports) > 1 and all(report.pss for report in reports)


def own_share(report: Report) -> Report:
    """The report with its PSS in place of its RSS."""
    if report.kernel is None or report.pss is None:
        return report
    share = min(report.pss.anonymous_bytes / max(report.kernel.anonymous_bytes, 1), 1)
    totals = report.process.totals
    if totals is not None:
        totals = replace(totals, thread_cache_bytes=round(totals.thread_cache_bytes * share))
    return replace(
        _scaled(report, share),
        process=replace(report.process, totals=totals),
        kernel=report.pss,
        arenas=[_arena_share(arena, share) for arena in report.arenas],
    )


def _arena_share(arena: Arena, share: float) -> Arena:
    # A site keeps a chunk if it had one, since a row of no chunks means something else.
    holdings = [
        replace(_scaled(each, share), chunks=max(round(each.chunks * share), min(each.chunks, 1)))
        for each in arena.holdings
    ]
    return replace(_scaled(arena, share), holdings=holdings)


def _scaled(figures: Figures, share: float) -> Figures:
    names = (field.name for field in fields(figures) if field.name.endswith("_bytes"))
    return replace(figures, **{name: round(getattr(figures, name) * share) for name in names})
