"""Finds a few rules that select a plan's cells and little else."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .replayer import Cell
from .search import Arena, Plan
from .sites import Site

# They are above too much of any program to say what a site is for.
TOO_GENERAL = re.compile("main|_start|start_thread|_*clone3?|__libc_.*")
# Below this a rule states no least size.  Above it, that keeps small requests on the inline path.
LEAST_SIZE_STATED = 128
# What a selector's bytes count for.  site= does not survive a rebuild, and lib= says so little
# that it may take in strangers on another input.
PREFERENCE = {"fn": 1.0, "lib": 0.2, "site": 0.15}
# A stray object that survives pins a page, and so does harm out of all proportion to its size.
SURVIVOR_HARM = 20
# A group may have a thousand small cells, and there may be no time to prune their rules.
MOST_RULES_PER_ARENA = 24

Selector = tuple[tuple[str, str], ...]  # key=value words


class Rule(NamedTuple):
    arena: Arena
    selector: Selector
    min_size: int  # or 0
    max_size: int
    cells: list[Cell]  # all that it places, wanted or not


def choose_rules(
    plan: Plan, cells: Sequence[Cell], sites: Mapping[int, Site], tolerance: float
) -> list[Rule]:
    """A rule may bring in `tolerance` times as many unwanted bytes as wanted ones."""
    matches: dict[Selector, list[Cell]] = defaultdict(list)
    for cell in cells:
        for selector in _selectors(sites[cell.site]) if cell.site in sites else ():
            matches[selector].append(cell)

    breadth = {selector: sum(c.born for c in matched) for selector, matched in matches.items()}

    def rank(rule: Rule) -> tuple[float, float]:
        """Of two that place the same, the narrower is likelier to name what makes the objects."""
        return _merit(rule, wanted), -breadth[rule.selector]

    rules: list[Rule] = []
    taken: set[Cell] = set()
    for arena in dict.fromkeys(plan.values()):
        wanted = {cell for cell in plan if plan[cell] == arena and cell.site in sites} - taken
        for _ in range(MOST_RULES_PER_ARENA):
            selectors = dict.fromkeys(
                s for cell in sorted(wanted) for s in _selectors(sites[cell.site])
            )
            options = (
                rule
                for selector in selectors
                for rule in _options(
                    arena, selector, [c for c in matches[selector] if c not in taken], wanted
                )
                if _harm(rule, wanted) <= tolerance * _benefit(rule, wanted)
            )
            best = max(options, key=rank, default=None)
            if best is None:
                break
            rules.append(best)
            taken.update(best.cells)
            wanted -= taken
    return rules


def plan_of(rules: Sequence[Rule]) -> Plan:
    return {cell: rule.arena for rule in rules for cell in rule.cells}


def _selectors(site: Site) -> list[Selector]:
    """All that match it and are worth a rule.  Of two that select the same, the first is better."""
    names = dict.fromkeys(frame.function for frame in site.frames)
    functions = [("fn", name) for name in names if name and not TOO_GENERAL.fullmatch(name)]
    modules = dict.fromkeys(frame.module for frame in site.frames)
    return [
        *((word,) for word in functions),
        *itertools.combinations(sorted(functions), 2),
        *((("lib", name),) for name in modules if not name.startswith("libc.so")),
        (("site", f"{site.id:016x}"),),
    ]


def _options(
    arena: Arena, selector: Selector, matched: Sequence[Cell], wanted: set[Cell]
) -> Iterator[Rule]:
    """One for each range of sizes that starts and ends with a wanted cell."""
    ceilings = sorted({_ceiling(cell) for cell in matched if cell in wanted})
    for first, last in itertools.combinations_with_replacement(ceilings, 2):
        floor = first // 2 + 1 if first > 16 else 0
        is_alone = not any(_ceiling(cell) < first for cell in matched)
        cells = [cell for cell in matched if first <= _ceiling(cell) <= last]
        yield Rule(
            arena, selector, 0 if is_alone and floor < LEAST_SIZE_STATED else floor, last, cells
        )


def _ceiling(cell: Cell) -> int:
    """Another input may bring any size of the cell's doubling."""
    return max(1 << (cell.max_size - 1).bit_length(), 16)


def _benefit(rule: Rule, wanted: set[Cell]) -> float:
    return sum(cell.born for cell in rule.cells if cell in wanted)


def _harm(rule: Rule, wanted: set[Cell]) -> float:
    return sum(c.born + SURVIVOR_HARM * c.at_end for c in rule.cells if c not in wanted)


def _merit(rule: Rule, wanted: set[Cell]) -> float:
    return PREFERENCE[rule.selector[0][0]] * _benefit(rule, wanted)
