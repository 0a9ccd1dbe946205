"""The command line of mcxt compare."""

from __future__ import annotations

import argparse

from .. import arguments, console, preload, runtimes
from ..comparison import Comparison
from ..errors import SIGNAL_STATUS_BASE, CommandError, ExitStatus
from ..program import first_obstacle
from . import job, limits, load_output, outputs, report
from .interrupts import Interrupts
from .lineup import STOCK, Lineup
from .session import Session, refusal

EPILOG = """\
examples:
  mcxt compare -- ./indexer data/
  mcxt compare --runs 3 --policy all --same-output -- jq -f report.jq <orders.json
  mcxt compare --with tuned --with arenas=,MALLOC_ARENA_MAX=2 -- ./indexer data/
  mcxt compare --runs 3 --fail-above peak=1.05 --fail-above cpu=1.1 -- ./indexer data/
  mcxt compare --ready 'redis-cli -p 7777 ping' --load 'redis-benchmark -p 7777 -q' \\
      --settle 11 --html redis.html -- redis-server --port 7777 --save ''
  mcxt compare --runs 3 --ready ./ping --load ./pool --idle-after done \\
      --figure 'p99=p99: (\\S+)' --fail-above p99=1.1 -- ./server

exit status:
  0  compared              4         a ratio is beyond its limit
  1  a contender failed    126, 127  the command cannot be started, or found
  2  bad usage, no shim    128+N     interrupted by signal N
  3  the shim cannot serve the command
"""


def add_parser(subparsers: arguments.Subparsers) -> None:
    summary = "measure a command with and without the shim"
    parser = arguments.add_action(subparsers, "compare", summary, EPILOG)
    _add_contender_options(parser)
    job.add_service_options(parser)
    _add_judging_options(parser)
    outputs.add_options(parser)
    parser.set_defaults(handler=_compare)


def _add_contender_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "contenders", "There are always stock and mcxt-auto. The first three can be repeated."
    )
    group.add_argument(
        "--policy",
        metavar="NAME",
        type=str.lower,
        choices=(*preload.POLICIES, "all"),
        action="append",
        default=[],
        help="add the shim with this policy: %(choices)s",
    )
    group.add_argument(
        "--rules", metavar="FILE", action="append", default=[], help="add the shim with these rules"
    )
    group.add_argument(
        "--with",
        dest="others",
        metavar="SPEC",
        action="append",
        default=[],
        help="add jemalloc, mimalloc, tcmalloc, or NAME=[LIB][,VAR=value...]; "
        "tuned adds glibc and those three, set up to save memory",
    )
    group.add_argument(
        "--baseline", metavar="NAME", default=STOCK, help="the one to divide by (default: stock)"
    )


def _add_judging_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("judging")
    group.add_argument(
        "--runs",
        metavar="N",
        type=arguments.count,
        default=1,
        help="run each contender N times, in turn, and show the spread (default: 1)",
    )
    group.add_argument(
        "--same-output",
        action="store_true",
        help="fail a contender whose stdout, or that of --load, is unlike stock malloc's",
    )
    group.add_argument(
        "--figure",
        dest="figures",
        metavar="NAME=PATTERN",
        type=load_output.parse_figure,
        action="append",
        default=[],
        help="add a column for a number that --load prints: the group in this regular expression "
        "(repeatable)",
    )
    group.add_argument(
        "--fail-above",
        dest="limits",
        metavar="[FIGURE=]RATIO",
        type=limits.parse,
        action="append",
        default=[],
        help="exit with 4 if the shim's peak, mean or settled memory is above RATIO times the "
        f"baseline's; FIGURE picks one of {', '.join(limits.BY_NAME)}, or a --figure (repeatable)",
    )
    group.add_argument(
        "--fail-below",
        dest="limits",
        metavar="NAME=RATIO",
        type=limits.parse_floor,
        action="append",
        help="the same for a --figure of which more is better, such as requests a second",
    )


def _compare(options: argparse.Namespace) -> int:
    the_job = job.from_options(options, options.same_output, options.figures)
    limits.check(options.limits, dict(options.figures))
    shim = preload.find_shim(options.shim)
    if reason := first_obstacle(the_job.command, shim):
        raise refusal(reason)
    lineup = _lineup(options, the_job, shim)
    limited = _limited_contenders(options, lineup)
    outputs.check(options)

    session = Session(the_job, lineup, wants_reports=bool(options.json or options.html))
    if advice := runtimes.advice(the_job.command, the_job.environment):
        session.note(advice)
    for note in lineup.notes():
        session.note(note)
    interrupts = Interrupts()
    session.run(options.runs, interrupts)
    result = session.result(options.baseline)
    is_written = _deliver(result, options)

    if not result.is_complete and interrupts.received:
        return SIGNAL_STATUS_BASE + interrupts.received
    if any(each.failure for each in result.contenders):
        return ExitStatus.RUN_FAILED
    breaches = limits.breaches(result, limited, options.limits)
    for message in [*limits.waivers(result, limited, options.limits), *breaches]:
        console.say(message)
    if breaches:
        return ExitStatus.ABOVE_LIMIT
    return ExitStatus.OK if is_written else ExitStatus.BAD_INPUT


def _lineup(options: argparse.Namespace, the_job: job.Job, shim: str) -> Lineup:
    lineup = Lineup(the_job.environment, shim)
    lineup.add_policies(["auto", *options.policy])
    for path in dict.fromkeys(options.rules):
        lineup.add_rules(path)
    for text in dict.fromkeys(options.others):
        lineup.add_other(text)
    if options.baseline not in lineup.names():
        names = ", ".join(lineup.names())
        raise CommandError(f"--baseline {options.baseline}: the contenders are {names}")
    return lineup


def _limited_contenders(options: argparse.Namespace, lineup: Lineup) -> set[str]:
    names = {each.name for each in lineup.entrants if each.library == lineup.shim}
    names.discard(options.baseline)
    if options.limits and not names:
        option = options.limits[0].option
        raise CommandError(f"{option} has nothing to check: only the baseline uses the shim")
    return names


def _deliver(result: Comparison, options: argparse.Namespace) -> bool:
    """Returns whether the files were written."""
    if not any(each.runs for each in result.contenders):
        console.say("interrupted before any run had finished")
        return False
    try:
        print(report.render(result), flush=True)
    finally:  # A closed stdout must not cost the files.
        is_written = outputs.write(result, options)
    return is_written
