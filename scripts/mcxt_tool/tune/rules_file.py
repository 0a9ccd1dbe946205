"""Writes proposals as a rules file, with what was seen as comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from ..console import printable
from ..stats import binutils
from ..stats.units import size_text
from .proposal import Proposal
from .replayer import Cell
from .search import Arena
from .selection import Rule

WIDTH = 100
KIB = 1024
# Two names and the program's, with every byte escaped, must fit a rule's 2,048 bytes.
LONGEST_NAME = 320
# A rule cannot hold a quote inside quotes, and U+FFFD stands for bytes that were not UTF-8.
UNSPELLABLE = "\"'\u2018\u2019\u201c\u201d\ufffd"

PURPOSES = {
    "group": "are born together, and survive or die together",
    "lasting": "survive, and would each pin the pages of others",
    "site": "fit this type better than auto's",
}


def render(proposals: Sequence[Proposal], heading: Iterable[str] = ()) -> bytes:
    lines = [line for sentence in heading for line in _comment(sentence)]
    number = 0
    for proposal in proposals:
        for arena, rules in groupby(proposal.rules, lambda rule: rule.arena):
            number += 1
            purpose = arena.name.split("-")[0]
            named = Arena(f"{purpose}-{number}", arena.policy)
            lines += [
                "",
                *_comment(f"{named.name}: objects of {proposal.program} that {PURPOSES[purpose]}."),
            ]
            for rule in rules:
                lines += [
                    *_comment(_observation(rule, proposal)),
                    _rule(rule, named, proposal.program),
                ]
    return "\n".join([*lines, ""]).encode()


def _comment(sentence: str) -> list[str]:
    return textwrap.wrap(
        printable(sentence),
        WIDTH,
        initial_indent="# ",
        subsequent_indent="#   ",
        break_on_hyphens=False,
    )


def _rule(rule: Rule, arena: Arena, program: str) -> str:
    words = [f"{key}={_literal(value)}" for key, value in (("exe", program), *rule.selector)]
    least = rule.min_size or ""
    most = f"{rule.max_size // KIB}K" if rule.max_size >= KIB else rule.max_size
    return "  ".join([arena.policy, *words, f"size={least}..{most}", f"arena={arena.name}"])


def _literal(name: str) -> str:
    """A glob for just this name.  What a rule cannot hold, or could misread, is left to a star."""
    start = name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")
    glob = "".join(map(_spelled, start)) + "*" * (len(start) < len(name) or not name)
    return f'"{glob}"' if re.search("[ =,;#]", glob) else glob


def _spelled(character: str) -> str:
    if character in UNSPELLABLE or not character.isprintable():
        return "*"
    return "\\" + character if character in "*?[\\" else character


def _observation(rule: Rule, proposal: Proposal) -> str:
    least = min(cell.min_size for cell in rule.cells)
    most = max(cell.max_size for cell in rule.cells)
    sizes = f"{least} to {most}" if least < most else least
    total = size_text(round(sum(cell.at_top for cell in rule.cells)))
    return f"{_place(rule, proposal)}: {total} of {sizes} bytes each, {_fate(rule.cells)}."


def _fate(cells: Sequence[Cell]) -> str:
    survived, at_top = sum(c.survived for c in cells), sum(c.at_top for c in cells)
    life = _duration(sum(c.seconds * c.born for c in cells) / sum(c.born for c in cells))
    if not survived:
        return f"which lived {life}"
    if survived == at_top:
        return "which survived"
    return f"of which {survived / at_top:.1%} survived and the rest lived {life}"


def _duration(seconds: float) -> str:
    """The recorder's clock is coarse."""
    if seconds < 0.01:
        return "under 0.01 s"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"


def _place(rule: Rule, proposal: Proposal) -> str:
    """The frames of the rule's largest site."""
    frames = proposal.sites[max(rule.cells, key=lambda cell: cell.at_top).site].frames
    plain = binutils.demangle(frame.function or "" for frame in frames) or {}
    names = [
        _without_parameters(f.function, plain) if f.function else f"{f.module}+{f.offset:#x}"
        for f in frames
    ]
    others = len({cell.site for cell in rule.cells}) - 1
    more = f" and {others} more site{'s' * (others > 1)}" if others else ""
    return " < ".join(names) + more


def _without_parameters(symbol: str, plain: Mapping[str, str]) -> str:
    """A Rust name has none, and its brackets belong to types."""
    name = plain.get(symbol, symbol)
    return name if binutils.RUST.fullmatch(symbol) else re.sub(r"(?<=\w)\(.*", "", name)
