"""What a rule can say about each site of a recording."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ..stats.elf_file import contents_of, functions_at
from ..stats.ledger import Ledger

# What the compiler or the linker appends.  A rule matches the name without it, in any build.
SUFFIX = re.compile(
    r"(\.(cold|constprop|isra|llvm|localalias|lto_priv|part|specialized|__uniq|\d+)(\.|$)|@).*"
)


class Frame(NamedTuple):
    function: str | None
    module: str
    offset: int


class Site(NamedTuple):
    id: int
    frames: list[Frame]  # innermost first


def describe(ledger: Ledger, numbers: Collection[int]) -> dict[int, Site]:
    """Names come from the files that the program ran, since the shim will look in no others."""
    sites = {number: ledger.sites[number] for number in numbers if number in ledger.sites}
    calls = defaultdict(set)
    for site in sites.values():
        for module, offset in site.frames:
            calls[module].add(offset - 1)
    names = {key: _functions(ledger, key, addresses) for key, addresses in calls.items()}
    return {
        number: Site(
            site.id,
            [
                Frame(names[module].get(offset - 1), ledger.modules[module].name, offset)
                for module, offset in site.frames
                if module in ledger.modules
            ],
        )
        for number, site in sites.items()
    }


def _functions(ledger: Ledger, key: int, addresses: Collection[int]) -> dict[int, str]:
    module = ledger.modules.get(key)
    contents = contents_of(module.path) if module else None
    if not module or not contents or (contents.build_id or "") != module.build_id:
        return {}
    return {at: SUFFIX.sub("", name) for at, name in functions_at(module.path, addresses).items()}
