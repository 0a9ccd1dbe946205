"""The page's table of contenders."""

from __future__ import annotations

from collections.abc import Sequence

from ..comparison import Comparison, Contender, Quantity
from .markup import NOTHING, Markup, tag
from .widgets import bar, heading, table


def contender_table(comparison: Comparison) -> Markup:
    columns = comparison.columns()
    headings = [heading("Contender"), *(heading(q.title, "number") for q in columns)]
    rows = (_row(contender, columns, comparison) for contender in comparison.contenders)
    # The load may add any number of columns.
    return tag("div", table("contenders", headings, rows), class_="scrolls")


def legend(comparison: Comparison) -> list[str]:
    runs = max((len(contender.runs) for contender in comparison.contenders), default=0)
    has_load_figures = any(quantity.is_from_load for quantity in comparison.columns())
    exception = ", unless the load reports a rate" if has_load_figures else ""
    sentences = [f"Ratios are to {comparison.baseline}, and lower is better{exception}."]
    if runs > 1:
        sentences.append(
            f"Medians of {runs} runs, ± half the range. "
            '"Same" is a difference that lies inside the spread.'
        )
    if comparison.service and comparison.service.load:
        sentences.append("Wall time is that of the load alone.")
    return sentences


def _row(contender: Contender, columns: Sequence[Quantity], comparison: Comparison) -> Markup:
    name = tag("th", contender.name, tag("small", contender.allocator or ""), scope="row")
    if contender.failure:
        cause = (tag("strong", "Failed:"), f" it {contender.failure}.")
        return tag("tr", name, tag("td", *cause, colspan=len(columns), class_="failure"))
    return tag("tr", name, *(_cell(q, contender, comparison) for q in columns))


def _cell(quantity: Quantity, contender: Contender, comparison: Comparison) -> Markup:
    figure = contender.figures.get(quantity.key)
    if figure is None:
        return tag("td", tag("small", "not measured"), class_="number", data_title=quantity.title)

    shown = quantity.digits
    if contender.name == comparison.baseline and not figure.doubt:
        ratio = tag("small", "baseline")
    elif figure.mark:
        ratio = tag("small", figure.mark)
    else:
        ratio = NOTHING if figure.ratio is None else tag("b", f"{figure.ratio:.2f}x")
    spread = f" ±{shown(figure.spread)}" if len(contender.runs) > 1 else ""
    peers = (each.figures.get(quantity.key) for each in comparison.contenders)
    return tag(
        "td",
        tag("span", shown(figure.median), tag("small", f"{spread} {quantity.unit}")),
        bar(figure.median, max(peer.median for peer in peers if peer)),
        ratio,
        class_="number",
        data_title=quantity.title,
    )
