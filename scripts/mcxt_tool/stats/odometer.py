"""
Counts pages over a changing set of processes.

The plain sum of their counters falls whenever one of them ends, which would make a rate negative,
and which Prometheus would take for a restart.  So we add up what each has gained since last time.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .document import Document


class Pages(NamedTuple):
    returned_bytes: int = 0
    refaulted_bytes: int = 0


@dataclass(frozen=True)
class Odometer:
    total: Pages = field(default_factory=Pages)
    last: Mapping[str, Pages] = field(default_factory=dict)  # by process ID, or by file name

    def advanced(self, documents: Mapping[str, Document], unread: Collection[str] = ()) -> Odometer:
        """Those that could not be read are remembered, or they would later count twice."""
        now = {
            name: Pages(*(document["pages"][key] for key in Pages._fields))
            for name, document in documents.items()
            if "pages" in document
        }
        gains = [_gain(self.last.get(name, Pages()), pages) for name, pages in now.items()]
        kept = {name: self.last[name] for name in unread if name in self.last}
        return Odometer(Pages(*map(sum, zip(self.total, *gains, strict=True))), kept | now)


def _gain(before: Pages, now: Pages) -> Pages:
    gain = Pages(*(new - old for old, new in zip(before, now, strict=True)))
    return now if min(gain) < 0 else gain  # After an exec it counts from zero again.
