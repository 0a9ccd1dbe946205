"""The command line of `mcxt stats`."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from .. import console, files
from ..errors import CommandError, ExitStatus
from . import screen, text
from .analysis import analyse
from .dead import describe_dead
from .folded import as_folded
from .follow import follow
from .model import Analysis, Weight
from .monitor import Monitor, Status
from .pprof import as_pprof
from .prometheus import MOST_SITES, as_prometheus, odometer_in
from .prune import prune
from .snapshot import Detail
from .sources import Reading, is_pid, read_source

STDOUT = "-"
EXPORTS = ("html", "pprof", "folded")
DEFAULT_TOP = 5
DEFAULT_INTERVAL = 2
LEAST_INTERVAL, LONGEST_INTERVAL = 0.1, 86400

CONFLICTS = {
    "prune": ("watch", "prometheus", "totals", "diff", "by", "json", *EXPORTS),
    "watch": ("diff", "by", "json", *EXPORTS),
    "prometheus": ("diff", "by", "json", *EXPORTS),
    "totals": ("by", "json", *EXPORTS),
}

EPILOG = """\
examples:
  MCXT_STATS=heap.json mcxt run -- ./indexer data/ && mcxt stats heap.json
  MCXT_LIVE=/dev/shm mcxt run -- redis-server &
  mcxt stats $!                               a running process
  mcxt stats $! --watch                       the same with rates, kept up to date
  mcxt stats $! --json before.json            save a snapshot...
  mcxt stats $! --diff before.json            ...and later see what grew
  mcxt stats /dev/shm --prometheus app.prom   metrics of all that run
  mcxt stats heap.json --debug-dir symbols/   a report from another machine
  mcxt stats heap.json --pprof heap.pb.gz && go tool pprof -top heap.pb.gz

exit status:
  0  reported                            2  bad usage, or input that cannot be read
  1  the shim serves the process,        3  the shim does not serve the process
     but it has no live file
"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "stats",
        help="show where a heap's memory goes, and which call sites hold it",
        description="Show where a heap's memory goes, and which call sites hold it.",
        usage="%(prog)s [options] FILE|PID",
        prog="mcxt stats",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(handler=stats)
    parser.add_argument(
        "source",
        metavar="FILE|PID",
        nargs="?",
        help="a MCXT_STATS JSON file, a MCXT_LIVE file, a folder of either, or a process",
    )
    parser.add_argument("--children", action="store_true", help="add the process's descendants")
    parser.add_argument("--diff", metavar="OLDER", help="show what has changed since this report")
    parser.add_argument(
        "--totals", action="store_true", help="leave out the sites, which take most of the time"
    )
    parser.add_argument(
        "--by",
        choices=[weight.value for weight in Weight],
        help="rank by these bytes alone; also what an export weighs (default there: pinned)",
    )
    parser.add_argument(
        "--top",
        metavar="N",
        type=_count,
        default=DEFAULT_TOP,
        help="sites in each ranking, or 0 for all (default: %(default)s)",
    )
    parser.add_argument(
        "--debug-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="look here too for binaries and debug files (repeatable)",
    )
    _add_outputs(
        parser.add_argument_group("outputs", "A FILE of - is stdout, in place of the text.")
    )
    _add_monitoring(parser.add_argument_group("monitoring"))


def _add_outputs(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--json",
        metavar="FILE",
        nargs="?",
        const=STDOUT,
        help="the report, as MCXT_STATS writes it (default: stdout)",
    )
    group.add_argument("--html", metavar="FILE", help="a self-contained page")
    group.add_argument("--pprof", metavar="FILE", help="a profile for pprof")
    group.add_argument("--folded", metavar="FILE", help="folded stacks, for a flame graph")


def _add_monitoring(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--watch", action="store_true", help="read again and again, and show rates")
    group.add_argument(
        "--interval",
        metavar="SECONDS",
        type=_interval,
        help=f"the pause between those readings (default: {DEFAULT_INTERVAL})",
    )
    group.add_argument(
        "--prometheus", metavar="FILE", help="metrics for the node exporter's textfile collector"
    )
    group.add_argument(
        "--prune", action="store_true", help="remove the live files of a folder's dead processes"
    )


def _count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number")
    return int(word)


def _interval(word: str) -> float:
    with suppress(ValueError):
        if LEAST_INTERVAL <= float(word) <= LONGEST_INTERVAL:
            return float(word)
    raise argparse.ArgumentTypeError(
        f"{word!r} is not a number of seconds from {LEAST_INTERVAL} to {LONGEST_INTERVAL}"
    )


def stats(options: argparse.Namespace) -> int:
    if options.source is None and options.json not in (None, STDOUT):
        options.source, options.json = options.json, STDOUT  # as in: mcxt stats --json PID
    _check_inputs(options)
    _check_company(options)
    _check_outputs(options)
    if options.prune:
        return prune(options.source)
    if options.watch or options.prometheus is not None:
        _monitor(options)
    else:
        _describe(options)
    return ExitStatus.OK


def _outputs(options: argparse.Namespace) -> dict[str, str]:
    paths = {name: getattr(options, name) for name in ("json", "prometheus", *EXPORTS)}
    return {name: path for name, path in paths.items() if path is not None}


def _check_inputs(options: argparse.Namespace) -> None:
    if options.source is None:
        raise CommandError("give a file or a process ID, as in: mcxt stats heap.json")
    is_process = is_pid(options.source)
    if options.children and not is_process:
        raise CommandError("--children needs a process ID: for several files, give their folder")
    is_folder = not is_process and os.path.isdir(options.source)
    if options.prune and not is_folder:
        raise CommandError(f"--prune needs a folder, which {options.source} is not")
    for name in ("watch", "prometheus"):
        if _is_given(options, name) and not (is_process or is_folder):
            raise CommandError(
                f"--{name} needs a process ID or a folder, and {options.source} is neither"
            )
    for folder in options.debug_dir:
        if not os.path.isdir(folder):
            raise CommandError(f"--debug-dir: {folder} is not a folder")


def _is_given(options: argparse.Namespace, name: str) -> bool:
    return getattr(options, name) not in (None, False)


def _check_company(options: argparse.Namespace) -> None:
    for name, others in CONFLICTS.items():
        for other in others:
            if _is_given(options, name) and _is_given(options, other):
                raise CommandError(f"--{name} does not go with --{other}")
    if options.interval is not None and not options.watch:
        raise CommandError("--interval needs --watch")
    if options.watch and options.prometheus == STDOUT:
        raise CommandError("--watch rewrites the metrics at each reading: give --prometheus a file")
    if options.prometheus is not None and not 0 < options.top <= MOST_SITES:
        raise CommandError(
            f"--prometheus takes a --top of 1 to {MOST_SITES}, since each site is a series. "
            "--totals leaves them all out"
        )


def _check_outputs(options: argparse.Namespace) -> None:
    outputs = _outputs(options)
    if options.diff is not None and (outputs.keys() & EXPORTS or options.json == STDOUT):
        raise CommandError(
            "--diff prints text, and goes with no output but --json FILE. "
            "pprof compares two profiles with -diff_base"
        )
    taken = {os.path.realpath(path): "the input" for path in (options.source, options.diff) if path}
    for name, path in outputs.items():
        place = path if path == STDOUT else os.path.realpath(path)
        if place in taken:
            shown = "stdout" if path == STDOUT else path
            raise CommandError(f"--{name} cannot write to {shown}, which is {taken[place]}")
        taken[place] = f"taken by --{name}"
        if path != STDOUT:
            files.check_writable(path)
    if options.pprof == STDOUT and sys.stdout.isatty():
        raise CommandError("a pprof profile is not text: give --pprof a file")


def _monitor(options: argparse.Namespace) -> None:
    monitor = Monitor(options.source, options.children, not options.totals, options.debug_dir)
    if options.prometheus not in (None, STDOUT):
        monitor.odometer = odometer_in(options.prometheus)

    def show(status: Status, before: Status | None) -> None:
        if options.prometheus is None:
            screen.show(status, before, options.source, options.top or None)
            return
        _write(options.prometheus, as_prometheus(status, options.source, options.top))
        for reason in status.left_out:
            if before is None or reason not in before.left_out:
                console.say(f"left out: {reason}")

    if options.watch:
        follow(monitor, options.interval or DEFAULT_INTERVAL, show)
    else:
        show(monitor.read_once(), None)
    console.progress("")


def _describe(options: argparse.Namespace) -> None:
    detail = Detail.TOTALS if options.totals else Detail.SITES
    older = None if options.diff is None else read_source(options.diff, options.children, detail)
    console.progress(f"reading {options.source}")
    reading = read_source(options.source, options.children, detail)
    if options.json is not None:
        documents = list(reading.documents.values())
        # The shape depends on the command line, never on how many processes there happen to be.
        is_list = options.children or os.path.isdir(options.source) or len(documents) > 1
        content = json.dumps(documents if is_list else documents[0], indent=2)
        _write(options.json, f"{content}\n".encode())
    if list(_outputs(options).items()) != [("json", STDOUT)]:
        _report(options, reading, older)


def _report(options: argparse.Namespace, reading: Reading, older: Reading | None) -> None:
    dead = describe_dead(reading.dead, options.top or None) if _has_dead_apart(reading) else ""
    if dead and not (reading.counted or older or _outputs(options).keys() & EXPORTS):
        console.progress("")
        sys.stdout.write(f"No process is running.\n\n{dead}")
        return
    console.progress("looking up names")
    analysis = _analyse(options, reading, options.source)
    before = None if older is None else _analyse(options, older, options.diff)
    console.progress("")
    weights = [Weight(options.by)] if options.by else list(Weight)
    _export(options, analysis, weights[0])
    if STDOUT not in _outputs(options).values():
        words = _text(analysis, before, [] if options.totals else weights, options.top or None)
        sys.stdout.write(f"{words}\n{dead}" if dead else words)
    elif dead:
        console.say(f"left out as dead: {', '.join(reading.dead)}")
    sys.stdout.flush()
    for hint in dict.fromkeys((*analysis.hints, *(before.hints if before else ()))):
        console.say(hint)


def _has_dead_apart(reading: Reading) -> bool:
    """A dead process that is all there is to see is shown in full."""
    return bool(reading.dead) and len(reading.documents) > 1


def _analyse(options: argparse.Namespace, reading: Reading, source: str) -> Analysis:
    documents = reading.counted if _has_dead_apart(reading) else reading.documents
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
        _write(options.pprof, as_pprof(analysis, weight))
    if options.folded is not None:
        _write(options.folded, as_folded(analysis, weight))
    if options.html is not None:
        from ..pictures import page  # The text commands must not depend on what it imports.

        page.write_stats(analysis, "/dev/stdout" if options.html == STDOUT else options.html)


def _write(path: str, content: bytes) -> None:
    if path == STDOUT:
        console.progress("")
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        files.write_whole(path, content)
