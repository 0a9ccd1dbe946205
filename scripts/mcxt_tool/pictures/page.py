"""A comparison, or one heap, as a single HTML file that fetches nothing."""

from __future__ import annotations

import base64
import hashlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import files
from ..comparison import Comparison, Contender
from ..errors import CommandError
from ..stats.analysis import analyse
from ..stats.model import Analysis
from ..stats.units import size_text
from . import heap_tables
from .chart import chart, colour_rules
from .contender_table import contender_table, legend
from .markup import Markup, join, lines, tag
from .timeline import shortened, timeline_of
from .widgets import remarks

TITLE_CHARACTERS = 60
MOMENTS = {"exit": "at its exit", "running": "while it ran", "ended": "as it was when it ended"}


def write(comparison: Comparison, path: files.Path) -> None:
    command = shlex.join(comparison.command)
    sections = [
        _header("mcxt compare", command, comparison.verdict, comparison.notes),
        _section("Results", contender_table(comparison), remarks(legend(comparison))),
        _section("Memory over time", _memory_over_time(comparison)),
        _section("How it was run", _method(comparison)),
        _section("Where the memory is", *_heaps(comparison.contenders)),
    ]
    files.write_whole(path, _document(f"mcxt compare: {command}", sections))


def write_stats(analysis: Analysis, path: files.Path) -> None:
    programs = ", ".join(dict.fromkeys(process.program for process in analysis.processes))
    sections = [
        _header("mcxt stats", programs, _heap_summary(analysis), [_subject(analysis)]),
        _section("Where the memory is", heap_tables.breakdown(analysis)),
        _section("Who holds it", heap_tables.sites(analysis)),
    ]
    files.write_whole(path, _document(f"mcxt stats: {programs}", sections))


def _document(title: str, sections: Sequence[Markup]) -> bytes:
    style, script = Markup(_asset("page.css") + colour_rules()), Markup(_asset("page.js"))
    # Should anything slip through the escaping, it can neither run nor fetch.
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", shortened(title, TITLE_CHARACTERS)),
        tag("style", style),
    ]
    body = tag("body", tag("main", lines(sections)), tag("script", script))
    return f"<!DOCTYPE html>\n{tag('html', tag('head', lines(head)), body, lang='en')}\n".encode()


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _header(tool: str, subject: str, verdict: str, notes: Sequence[str]) -> Markup:
    return tag(
        "header",
        tag("h1", tag("small", tool), " ", tag("code", subject)),
        tag("p", verdict, class_="verdict"),
        remarks(notes),
    )


def _section(title: str, *content: str) -> Markup:
    return tag("section", tag("h2", title), lines(content))


def _memory_over_time(comparison: Comparison) -> Markup:
    timeline = timeline_of(comparison)
    if timeline is None:
        return tag("p", "No run has memory figures to draw.", class_="faint")
    return chart(timeline)


def _heaps(contenders: Sequence[Contender]) -> Iterator[Markup]:
    reporters = [each for each in contenders if each.reports and not each.failure]
    if not reporters:
        yield tag("p", "The shim left no report of its heap.", class_="faint")
    for contender in reporters:
        is_open = "" if contender is reporters[0] else None
        summary = tag("summary", f"Under {contender.name}")
        yield tag("details", summary, lines(_heap(contender)), class_="heap", open=is_open)


def _heap(contender: Contender) -> list[Markup]:
    try:
        analysis = analyse(contender.reports, [])
    except CommandError as error:
        # The rest of the page took far longer to measure, and is still good.
        return [tag("p", f"Its report cannot be read: {error}", class_="failure")]
    return [
        tag("p", f"{_subject(analysis)} {_heap_summary(analysis)}"),
        heap_tables.breakdown(analysis),
        tag("h3", "Who holds it"),
        heap_tables.sites(analysis),
    ]


def _subject(analysis: Analysis) -> str:
    first, *others = analysis.processes
    if others:
        return f"The sum of {len(analysis.processes)} processes, with policy {first.policy}."
    moment = MOMENTS.get(first.moment, first.moment)
    return f"Process {first.pid}, with policy {first.policy}, {moment}."


def _heap_summary(analysis: Analysis) -> str:
    sizes = {part.key: size_text(part.size, part.is_estimate) for part in analysis.parts}
    return (
        f"Of {size_text(analysis.total_bytes)}, {sizes['live']} is live, "
        f"and {sizes['pinned']} is free space in pages that live chunks pin."
    )


def _method(comparison: Comparison) -> Markup:
    steps = []
    if service := comparison.service:
        steps = [
            ("Ready when", service.ready),
            ("Load", service.load),
            ("Idle after", service.idle_after),
            *((f"Pattern of {name}", text) for name, text in service.figure_patterns.items()),
            ("Duration", f"{service.duration_seconds:g} s" if service.duration_seconds else None),
            ("Settling time", f"{service.settle_seconds:g} s"),
        ]
    for contender in comparison.contenders:
        settings = (f"{name}={shlex.quote(value)}" for name, value in contender.settings.items())
        steps.append((contender.name, " ".join(settings) or "no settings"))
    entries = (
        join([tag("dt", name), tag("dd", lines(text.split("\n")))]) for name, text in steps if text
    )
    return tag("dl", lines(entries))
