"""The command line of `mcxt stats`."""

from __future__ import annotations

import argparse
from contextlib import suppress

from ..errors import ExitStatus
from .follow import DEFAULT_INTERVAL, monitor_source
from .model import Weight
from .once import report_once
from .outputs import STDOUT
from .prune import prune
from .usage import check_usage

DEFAULT_TOP = 5
LEAST_INTERVAL, LONGEST_INTERVAL = 0.1, 86400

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
    check_usage(options)
    if options.prune:
        return prune(options.source)
    if options.watch or options.prometheus is not None:
        monitor_source(options)
    else:
        report_once(options)
    return ExitStatus.OK
