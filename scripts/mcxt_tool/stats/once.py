"""One reading, as text, JSON or an export."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from .. import console
from ..errors import CommandError
from . import text
from .analysis import analyse
from .dead import describe_dead
from .folded import as_folded
from .model import Analysis, Weight
from .outputs import EXPORTS, STDOUT, outputs_of, write_output
from .pprof import as_pprof
from .snapshot import Detail
from .sources import Reading, read_source


def report_once(options: argparse.Namespace) -> None:
    detail = Detail.TOTALS if options.totals else Detail.SITES
    older = None if options.diff is None else read_source(options.diff, options.children, detail)
    console.progress(f"reading {options.source}")
    reading = read_source(options.source, options.children, detail, options.json is not None)
    if options.json is not None:
        documents = list(reading.documents.values())
        # The shape depends on the command line, never on how many processes there happen to be.
        is_list = options.children or os.path.isdir(options.source) or len(documents) > 1
        content = json.dumps(documents if is_list else documents[0], indent=2)
        write_output(options.json, f"{content}\n".encode())
    if list(outputs_of(options).items()) != [("json", STDOUT)]:
        _report(options, reading, older)


def _report(options: argparse.Namespace, reading: Reading, older: Reading | None) -> None:
    dead = describe_dead(reading.dead, options.top or None) if reading.has_dead_apart else ""
    if dead and not (reading.counted or older or outputs_of(options).keys() & EXPORTS):
        console.progress("")
        sys.stdout.write(f"No process is running.\n\n{dead}")
        return
    console.progress("looking up names")
    analysis = _analyse(options, reading, options.source)
    before = None if older is None else _analyse(options, older, options.diff)
    console.progress("")
    weights = [Weight(options.by)] if options.by else list(Weight)
    _export(options, analysis, weights[0])
    if STDOUT not in outputs_of(options).values():
        words = _text(analysis, before, [] if options.totals else weights, options.top or None)
        sys.stdout.write(f"{words}\n{dead}" if dead else words)
    elif dead:
        console.say(f"left out as dead: {', '.join(reading.dead)}")
    sys.stdout.flush()
    for hint in dict.fromkeys((*analysis.hints, *(before.hints if before else ()))):
        console.say(hint)


def _analyse(options: argparse.Namespace, reading: Reading, source: str) -> Analysis:
    documents = reading.counted if reading.has_dead_apart else reading.documents
    if not documents:
        raise CommandError(f"every process in {source} is dead: give the live file of one")
    analysis = analyse(list(documents.values()), options.debug_dir)
    return replace(analysis, sites=(), empty_sites=()) if options.totals else analysis


def _text(
    analysis: Analysis, before: Analysis | None, weights: Sequence[Weight], top: int | None
) -> str:
    if before is None:
        return text.describe(analysis, weights, top)
    return text.describe_change(before, analysis, weights, top)


def _export(options: argparse.Namespace, analysis: Analysis, weight: Weight) -> None:
    if options.pprof is not None:
        write_output(options.pprof, as_pprof(analysis, weight))
    if options.folded is not None:
        write_output(options.folded, as_folded(analysis, weight))
    if options.html is not None:
        from ..pictures import page  # The text commands must not depend on what it imports.

        page.write_stats(analysis, "/dev/stdout" if options.html == STDOUT else options.html)
