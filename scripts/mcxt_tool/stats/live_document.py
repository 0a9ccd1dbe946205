"""Turns a ledger into the document that MCXT_STATS writes, so that one analysis serves both."""

from __future__ import annotations

from typing import Any

from .document import COHORT, FORMAT, VERSION, Document, Kernel
from .ledger import (
    FLAG_BACKGROUND,
    FLAG_CHECK,
    FLAG_INCOMPLETE,
    POLICIES,
    Arena,
    Ledger,
    Module,
    Site,
)
from .tally import ArenaTally, Residency, tally_arenas, tally_jemalloc


def of_ended(ledger: Ledger) -> Document:
    return _document(ledger, lambda span: span.resident, ledger.jemalloc_live_bytes)


def of_running(
    ledger: Ledger, pid: int, kernel: Kernel | None, resident: Residency | None
) -> Document:
    if resident is None:
        document = of_ended(ledger)
    else:
        document = _document(ledger, resident, tally_jemalloc(ledger, resident))
    figures = None if kernel is None else kernel._asdict()
    return {**document, "pid": pid, "moment": "running", "kernel": figures}


def _document(ledger: Ledger, resident: Residency, jemalloc_bytes: int) -> Document:
    tallies = sorted(tally_arenas(ledger, resident).items())
    arenas = [_arena(ledger, number, kind, tally) for (number, kind), tally in tallies]
    sites = {site.id: site for site in ledger.sites.values()}
    document: Document = {
        "format": FORMAT,
        "version": VERSION,
        "pid": ledger.pid,
        "program": ledger.program,
        "policy": ledger.policy,
        "check": bool(ledger.flags & FLAG_CHECK),
        "moment": "ended",
        "is_complete": not ledger.flags & FLAG_INCOMPLETE,
        "kernel": None,
        "heap": {
            "live_bytes": sum(arena["live_bytes"] for arena in arenas),
            "held_bytes": sum(arena["held_bytes"] for arena in arenas),
            "cached_bytes": ledger.cached_bytes,
            "metadata_bytes": ledger.metadata_bytes,
            "jemalloc_bytes": jemalloc_bytes,
        },
        "served": {
            policy: dict(zip(("calls", "bytes"), ledger.served(policy), strict=True))
            for policy in POLICIES
            if policy != "auto"
        },
        "frees": dict(zip(("jemalloc", "foreign"), ledger.frees, strict=True)),
        "rules": [rule._asdict() for rule in ledger.rules],
        "arenas": arenas,
        "sites": [
            {
                **_site(ledger, None if site_id is None else sites[site_id]),
                "arena": index,
                "samples": row.samples,
                "chunks": round(row.chunks),
                "live_bytes": round(row.live),
                "requested_bytes": round(row.requested),
                "pinned_bytes": round(row.pinned),
                **({"gap_bytes": round(row.gaps)} if ledger.tail else {}),
            }
            for index, (_, tally) in enumerate(tallies)
            for site_id, row in tally.sites.items()
        ],
        "learned": [
            {
                **_site(ledger, site),
                "lifetime": site.lesson.lifetime,
                "in_cohort": site.lesson.in_cohort,
            }
            for site in _learned(ledger)
        ],
    }
    _add_totals(document, ledger)
    return document


def _add_totals(document: Document, ledger: Ledger) -> None:
    """An older file has none, and gives the document that it always did."""
    totals = ledger.totals
    if ledger.tail is None or totals is None:
        return
    document["decay"] = ledger.tail.decay
    document["background"] = bool(ledger.flags & FLAG_BACKGROUND)
    document["threads"] = totals.threads
    document["heap"]["thread_cache_bytes"] = totals.thread_cache_bytes
    document["pages"] = {
        "returned_bytes": totals.returned_bytes,
        "refaulted_bytes": totals.refaulted_bytes,
        "elapsed_ms": totals.elapsed_ms,
    }


def _learned(ledger: Ledger) -> list[Site]:
    """Where a library has been loaded again, its newest record stands."""
    return list({site.id: site for site in ledger.sites.values() if site.lesson.words}.values())


def _arena(ledger: Ledger, number: int, kind: int, tally: ArenaTally) -> dict[str, Any]:
    # A span can name an arena whose record came after `used` was read.
    arena = ledger.arenas.get(number, Arena("", 0))
    members = list(filter(None, map(ledger.sites.get, ledger.members.get(number, []))))
    if (arena.name, POLICIES[kind]) == COHORT:
        members += (site for site in _learned(ledger) if site.lesson.in_cohort)
    return {
        "name": arena.name or None,
        "type": POLICIES[kind],
        "rule": arena.rule - 1 if 0 < arena.rule <= len(ledger.rules) else None,
        "live_bytes": tally.live_bytes,
        "held_bytes": tally.held_bytes,
        "pinned_bytes": tally.pinned_bytes,
        **({"gap_bytes": tally.gap_bytes, "empty_bytes": tally.empty_bytes} if ledger.tail else {}),
        "peak_bytes": None,
        "sites": [_site(ledger, site) for site in {site.id: site for site in members}.values()],
    }


def _site(ledger: Ledger, site: Site | None) -> dict[str, Any]:
    if site is None:
        return {"id": None, "frames": []}
    frames = [_frame(ledger.modules.get(module), offset) for module, offset in site.frames]
    return {"id": f"{site.id:016x}", "frames": frames}


def _frame(module: Module | None, offset: int) -> dict[str, Any]:
    name, path, build_id = module or ("", "", "")
    return {
        "function": None,
        "module": name or None,
        "offset": offset,
        "path": path or None,
        "build_id": build_id or None,
    }
