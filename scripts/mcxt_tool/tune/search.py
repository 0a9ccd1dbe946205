"""
Looks for the placement that pins the least, one change at a time, judging each by a replay.

The cells' lifetimes, which come from the shim's own classifier, say which changes to try.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .replayer import Cell, Lifetime, Pinned, Replayer

# The replay's `auto` does not learn.  This is about where it gives a site an arena of its own.
BUSY_BYTES = 64 * 1024
# Each change has to earn a line in the rules file.
LEAST_GAIN = 0.005
# The other figures may be this much worse.  Beyond it, a loss counts this many times.
TOLERANCE = 0.015
PENALTY = 50
# A cell has to be this large for a type of its own to matter.
LARGE_SHARE = 0.02
# This many cells are tried one by one, the largest first.  The rest go where their lifetime says.
MOST_TRIED = 80
# A group is tried in two parts at the rates of survival of this many of its members.
MOST_CUTS = 12

# A later one has to do better to be chosen.  A generation's holes cost more than a replay shows.
GROUP_TYPES = ("bump", "aset", "generation")
LONE_TYPES = ("bump", "aset", "slab")
# A group of smaller chunks in an aset can win in the replay, and yet settle a fifth higher.
SMALL_BYTES = 1024
# A larger request would get pages of its own: see policy_chunk_limit() in the shim.
CHUNK_LIMITS = {"bump": 16 * 1024, "slab": 16 * 1024}


class Arena(NamedTuple):
    name: str
    policy: str


Plan = Mapping[Cell, Arena]  # Cells that are not in it are left to `auto`.


class Search:
    def __init__(self, replayer: Replayer, goal: str, may_go_on: Callable[[str], bool]) -> None:
        """`may_go_on` is told how far the search has come."""
        self._replayer = replayer
        self._goal = goal
        self._may_go_on = may_go_on
        self._replays = 0
        self.cells = replayer.cells(replayer.settled_time)
        self._auto = _auto_arenas(self.cells)
        self.before = self.pinned({})
        # The mean is made in the drop after the top, wherever that is.
        if goal != "settled":
            self.cells = replayer.cells(replayer.worst_time)
        self._main = sorted(self._having(*Lifetime), key=_weight, reverse=True)[:MOST_TRIED]
        self.plan: Plan = {}
        self._cost = self.cost(self.before)

    def pinned(self, plan: Plan) -> Pinned:
        first = max(self._auto, default=0) + 1
        numbers = {arena: first + i for i, arena in enumerate(dict.fromkeys(plan.values()))}
        arena_of_cell = list(self._auto)
        for cell, arena in plan.items():
            arena_of_cell[cell.number] = numbers[arena]
        self._replays += 1
        return self._replayer.replay(["auto"] * first + [a.policy for a in numbers], arena_of_cell)

    def cost(self, pinned: Pinned) -> float:
        """1 for `auto`."""
        ratios = Pinned(
            *(now / max(then, 1) for now, then in zip(pinned, self.before, strict=True))
        )
        excess = sum(max(ratio - 1 - TOLERANCE, 0) for ratio in ratios)
        return float(getattr(ratios, self._goal) + PENALTY * excess)

    def run(self) -> Plan:
        """The changes that are likeliest to pay come first, since time may run out."""
        self._place_group("group-1")
        self._split_group("group-2")
        self._bring_in_strays()
        self._place_group("group-3")  # such as of members that are too large for a bump
        lasting = self._unplaced(self._having(Lifetime.LASTING))
        self._try(_placed(self.plan, lasting, Arena("lasting", "aset")))
        self._retype_large()
        return self.plan

    def _cost_in_time(self, plan: Plan) -> float:
        """Infinite once time has run out."""
        state = f"{self._replays} replays, {self._goal} at {self._cost:.0%}"
        return self.cost(self.pinned(plan)) if self._may_go_on(state) else math.inf

    def _try(self, *plans: Plan) -> None:
        """Adopts the best of them, if that is worth it."""
        bar = self._cost - LEAST_GAIN
        for plan in [plan for plan in plans if plan != self.plan]:
            if (cost := self._cost_in_time(plan)) < bar:
                self.plan, self._cost, bar = plan, cost, cost

    def _place_group(self, name: str) -> None:
        """Gives an arena to the unplaced cells that survive in groups, if that pays."""
        start, candidates = self.plan, self._candidates()
        group = self._unplaced(self._having(Lifetime.GROUPED))
        for policy in GROUP_TYPES if group else ():
            arena = Arena(name, policy)
            whole = _placed(start, _suited(group, arena), arena)
            plan, cost = self._refined(whole, arena, _suited(candidates, arena))
            if cost < self._cost - LEAST_GAIN:
                self.plan, self._cost = plan, cost

    def _candidates(self) -> list[Cell]:
        """A member may be born some way from the rest, or mostly die young."""
        return [
            cell
            for cell in self._unplaced(self._main)
            if cell.lifetime == Lifetime.GROUPED
            or (cell.survived and cell.lifetime != Lifetime.LASTING)
        ]

    def _refined(self, plan: Plan, arena: Arena, cells: Sequence[Cell]) -> tuple[Plan, float]:
        """
        One wrong or missing member can undo a group, so each cell is tried the other way.

        The best changes are made first.  Otherwise a peak that is a little too high would be cured
        by dropping the largest member.
        """
        cost = self._cost_in_time(plan)
        costs = {cell: self._cost_in_time(_toggled(plan, cell, arena)) for cell in cells}
        for cell in sorted([c for c in cells if costs[c] < cost], key=costs.__getitem__):
            changed = _toggled(plan, cell, arena)
            if (changed_cost := self._cost_in_time(changed)) < cost:
                plan, cost = changed, changed_cost
        return plan, cost

    def _split_group(self, name: str) -> None:
        """Groups that survive at different rates do better apart."""
        largest = [cell for cell in self._main if cell in self.plan][:MOST_CUTS]
        self._try(*(_split(self.plan, cell, name) for cell in largest))

    def _bring_in_strays(self) -> None:
        """A cell that did not suit the whole may suit a part."""
        arenas = list(dict.fromkeys(self.plan.values()))
        for cell in self._candidates():
            self._try(*(_placed(self.plan, _suited([cell], a), a) for a in arenas))

    def _retype_large(self) -> None:
        least = LARGE_SHARE * sum(map(_weight, self._main))
        for number, cell in enumerate(self._unplaced(self._main), 1):
            if _weight(cell) >= least:
                self._try(
                    *(_placed(self.plan, [cell], Arena(f"site-{number}", t)) for t in LONE_TYPES)
                )

    def _having(self, *lifetimes: Lifetime) -> list[Cell]:
        """No rule can select a cell whose site is not known."""
        return [cell for cell in self.cells if cell.site and cell.lifetime in lifetimes]

    def _unplaced(self, cells: Iterable[Cell]) -> list[Cell]:
        return [cell for cell in cells if cell not in self.plan]


def _weight(cell: Cell) -> float:
    return max(cell.at_top, cell.at_end)


def _suited(cells: Iterable[Cell], group: Arena) -> list[Cell]:
    return [cell for cell in cells if group.policy != "aset" or cell.min_size > SMALL_BYTES]


def _placed(plan: Plan, cells: Iterable[Cell], arena: Arena) -> Plan:
    limit = CHUNK_LIMITS.get(arena.policy, math.inf)
    return {**plan, **{cell: arena for cell in cells if cell.max_size <= limit}}


def _toggled(plan: Plan, cell: Cell, arena: Arena) -> Plan:
    if cell in plan:
        return {other: place for other, place in plan.items() if other != cell}
    return _placed(plan, [cell], arena)


def _split(plan: Plan, first: Cell, name: str) -> Plan:
    """Moves `first` to a new arena, with the cells that survive at least as often."""
    moved = [cell for cell in plan if cell.survival >= first.survival]
    return _placed(plan, moved, Arena(name, plan[first].policy))


def _auto_arenas(cells: Sequence[Cell]) -> list[int]:
    """For each cell: 0 is the common arena."""
    held: Counter[int] = Counter()
    for cell in cells:
        held[cell.site] += round(_weight(cell))
    busy = [site for site, size in held.items() if site and size >= BUSY_BYTES]
    numbers = {site: number for number, site in enumerate(busy, 1)}
    return [numbers.get(cell.site, 0) for cell in cells]
