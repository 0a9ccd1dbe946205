"""A comparison as text: a table that pastes as Markdown, and the verdict."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..comparison import Comparison, Contender, Quantity
from ..console import Style, printable, styled

TEXT_COLUMNS = 2


def render(comparison: Comparison) -> str:
    columns = comparison.columns()
    header = ["Contender", "Allocator"]
    header += [f"{q.title}, {q.unit}" if q.unit else q.title for q in columns]
    rows = [
        [each.name, each.allocator or "-", *(_cell(each, quantity) for quantity in columns)]
        for each in comparison.contenders
    ]
    has_failed = any(each.failure for each in comparison.contenders)
    verdict = styled(_without_tags(comparison.verdict), Style.RED if has_failed else Style.BOLD)
    notes = [printable(_without_tags(note)) for note in comparison.notes]
    return "\n".join([*_table([header, *rows]), "", verdict, *notes])


def _cell(contender: Contender, quantity: Quantity) -> str:
    figure = contender.figures.get(quantity.key)
    if figure is None:
        return "failed" if contender.failure else "-"
    text = quantity.digits(figure.median)
    if len(contender.runs) > 1:
        text += f" ±{quantity.digits(figure.spread)}"
    if figure.mark:
        return f"{text} {f'({figure.mark})':7}"  # as wide as a ratio, so that the digits line up
    return text if figure.ratio is None else f"{text} ({figure.ratio:.2f}x)"


def _without_tags(text: str) -> str:
    """Markdown lets HTML and links through, unless a backslash comes first."""
    return re.sub(r"(\\*)([<\[])", r"\1\1\\\2", text)


def _markdown(cell: str) -> str:
    return printable(_without_tags(cell)).replace("|", "\\|")


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[_markdown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = [
        "-" * (width - 1) + ("-" if i < TEXT_COLUMNS else ":") for i, width in enumerate(widths)
    ]

    def line(row: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < TEXT_COLUMNS else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        return f"| {' | '.join(padded)} |"

    return [line(row) for row in (cells[0], rule, *cells[1:])]
