"""Lists the processes that a total leaves out because they have ended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..console import Style, printable, styled
from . import breakdown
from .document import Document, parse_report
from .units import size_text


def describe_dead(dead: Mapping[str, Document], top: int | None) -> str:
    return "".join(f"{line}\n" for line in _lines(dead, top))


def _lines(dead: Mapping[str, Document], top: int | None) -> Iterator[str]:
    heaps = {name: _heap_bytes(document) for name, document in dead.items()}
    names = sorted(heaps, key=heaps.__getitem__, reverse=True)
    yield styled(f"Dead, and not counted: {len(dead)}", Style.BOLD)
    yield f"{'heap':>12}  process"
    for name in names[:top]:
        process = f"{dead[name]['program']}, pid {dead[name]['pid']}: {name}"
        yield f"{size_text(heaps[name], is_estimate=True):>12}  {printable(process)}"
    if top is not None and len(names) > top:
        yield f"  and {len(names) - top} more; --top 0 lists all"
    yield "Give a live file to see its heap. --prune removes those of the dead from a folder."


def _heap_bytes(document: Document) -> int:
    return sum(part.size for part in breakdown.split_rss([parse_report(document)]))
