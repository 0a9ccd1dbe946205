"""Compare allocators on speed patterns and real programs.

examples:
  tests/bench/run speed --only tree,strings mcxt=build/libmcxtshim.so
  tests/bench/run latency --objects 100000000 --runs 1 mcxt=build/libmcxtshim.so
  tests/bench/run chase huge=build/libmcxtshim.so,MCXT_HUGE_PAGES=1
  tests/bench/run contention --only larson,graphs --threads 64
  tests/bench/run scoreboard --peers all --runs 3 --floor --json out.json mcxt=build/libmcxtshim.so
  tests/bench/run scoreboard --only bursts --peers none --policies mcxt=build/libmcxtshim.so
  tests/bench/run scoreboard --only servers old=git:HEAD~5 new=build/libmcxtshim.so
  tests/bench/run tune --only core --runs 3 --rules-dir rules mcxt=build/libmcxtshim.so
  tests/bench/run hindsight mcxt=build/libmcxtshim.so no-learning=ablated/libmcxtshim.so
  tests/bench/run report out.json --show glibc,mcxt
  tests/bench/run plot out.json perl-mail rss.svg --show glibc,jemalloc,mcxt

mimalloc and tcmalloc are Debian's, unless PEERS_PREFIX names a conda-forge prefix that holds
mimalloc and gperftools. The exit status is 1 if a run failed, and 2 if nothing could be run.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from . import contenders, contention, overhead, plot, subjects, tables, tuning
from .contenders import FLOOR, GLIBC, Contender
from .process import BenchError
from .results import Results, load
from .rounds import run_rounds

INTERRUPTED = 130
LEAST_OBJECTS = 1000


def words(text: str) -> list[str]:
    return text.split(",")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def positives(text: str) -> list[int]:
    return [positive(word) for word in words(text)]


def object_count(text: str) -> int:
    if positive(text) < LEAST_OBJECTS:
        raise argparse.ArgumentTypeError(f"expected at least {LEAST_OBJECTS}, got {text}")
    return int(text)


def line_up(args: argparse.Namespace) -> list[Contender]:
    given = [contenders.parse(spec) for spec in args.contenders]
    if args.command == "creep":  # too long to run anyone unasked
        chosen = given or [GLIBC]
    elif args.command == "overhead":
        if len(given) < 2 or not all(contender.library for contender in given):
            raise BenchError("overhead needs a library without the setting, and then one with it")
        chosen = given
    else:
        policies = contenders.single_policies(given) if args.policies else []
        tuned = [contenders.with_rules(given, args.rules_dir)] if args.rules_dir else []
        floor = [FLOOR] if args.floor else []
        chosen = [GLIBC, *given, *tuned, *policies, *contenders.peers(args.peers), *floor]
    names = [contender.name for contender in chosen]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise BenchError(f"more than one contender is called {', '.join(repeated)}")
    return chosen


def subjects_of(args: argparse.Namespace) -> subjects.Subjects:
    if args.command == "speed":
        found = subjects.speed_patterns()
    elif args.command == "latency":
        found = subjects.growing_heaps("each", [args.objects])
    elif args.command == "scaling":
        sizes = [args.objects // subjects.SCALING_FACTOR, args.objects]
        found = subjects.growing_heaps("mean", sizes)
    elif args.command == "chase":
        found = subjects.chased_heap(args.objects)
    elif args.command == "contention":
        found = contention.patterns(args.threads)
    elif args.command == "overhead":
        found = overhead.workloads()
    elif args.command == "startup":
        found = subjects.start_up()
    elif args.command == "tune":
        found = subjects.services()
    elif args.command == "hindsight":
        found = subjects.repeating()
    else:
        found = subjects.workloads(args.duration)
    return {name: found[name] for name in subjects.select(list(found), args.only)}


def print_report(results: Results, best: bool) -> int:
    print(tables.report(results, best))
    return 1 if results.failures else 0


def print_measured(results: Results, best: bool) -> int:
    if not results.runs and not results.failures:
        raise BenchError("every workload was skipped")
    return print_report(results, best)


def measure(args: argparse.Namespace) -> int:
    chosen = line_up(args)
    results = Results(args.command, [contender.name for contender in chosen])
    run_rounds(results, subjects_of(args), chosen, args.runs, args.json)
    return print_measured(results, args.best)


def count_contention(args: argparse.Namespace) -> int:
    patterns = subjects_of(args)
    shim = contention.counting_shim()
    results = Results(args.command, [shim.name])
    run_rounds(results, patterns, [shim], 1, args.json)
    return print_measured(results, best=False)


def tune(args: argparse.Namespace) -> int:
    shim = contenders.shim_among([contenders.parse(args.shim)], "tune")
    plain = [contenders.without_learning(args.no_learning)] if args.no_learning else []
    names = [shim.name, contenders.TUNED_NAME, *(c.name for c in plain), FLOOR.name]
    results = Results(args.command, names)
    services = subjects_of(args)
    folder = args.rules_dir or Path(tempfile.mkdtemp(prefix="mcxt-rules-"))
    print(f"rules and logs are kept in {folder}", file=sys.stderr)
    options = [f"--{key}={value}" for key in ("goal", "budget") if (value := getattr(args, key))]
    for name in list(services):
        try:
            if not tuning.tune(name, shim, folder.resolve(), options, args.retune):
                del services[name]
        except BenchError as error:
            results.failures.append(f"tuning {name}: {error}")
            del services[name]
    if services:
        chosen = [shim, contenders.with_rules([shim], folder), *plain, FLOOR]
        run_rounds(results, services, chosen, args.runs, args.json)
    return print_measured(results, args.best)


def hindsight(args: argparse.Namespace) -> int:
    """The shim without learning makes the recordings, so that the learner has no part in them."""
    shim = contenders.shim_among([contenders.parse(args.shim)], "hindsight")
    plain = contenders.without_learning(args.no_learning)
    folder = Path(tempfile.mkdtemp(prefix="mcxt-rules-"))
    print(f"rules are kept in {folder}", file=sys.stderr)
    chosen = [plain, shim, replace(plain, name=contenders.TUNED_NAME, rules_dir=folder)]
    results = Results(args.command, [contender.name for contender in chosen])
    for name, subject in subjects_of(args).items():
        try:
            replays = [tuning.replay_best(name, plain, folder) for _ in range(args.runs)]
        except BenchError as error:
            results.failures.append(f"replaying {name}: {error}")
            continue
        if gains := [replay for replay in replays if replay]:
            run_rounds(results, {name: subject}, chosen, args.runs, None)
            results.runs.setdefault(name, {})[contenders.REPLAY_NAME] = gains
    if args.json:
        results.save(args.json)
    return print_measured(results, best=False)


def load_shown(args: argparse.Namespace) -> Results:
    results = load(args.file)
    results.contenders = subjects.select(results.contenders, args.show)
    return results


def report(args: argparse.Namespace) -> int:
    return print_report(load_shown(args), args.best)


def draw(args: argparse.Namespace) -> int:
    results = load_shown(args)
    plot.draw(results, subjects.select(list(results.runs), [args.workload])[0], args.output)
    return 0


def add_best(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--best", action="store_true", help="report the best run, not the median")


def add_subjects(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", type=words, default=[], metavar="A,B", help="run only these, or these sets")
    add("--json", type=Path, metavar="FILE", help="save every run here")


def add_measuring(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=measure, duration=0, floor=False, best=False, runs=1, rules_dir=None)
    parser.add_argument("contenders", nargs="*", metavar="NAME=LIB[,VAR=value...]")
    add_subjects(parser)


def add_profiling(parser: argparse.ArgumentParser) -> None:
    add_measuring(parser)
    parser.add_argument("--runs", type=positive, default=3, metavar="N", help="default: 3")


def add_tuning(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=tune)
    add_subjects(parser)
    add_best(parser)
    add = parser.add_argument
    add("shim", metavar="mcxt=LIB[,VAR=value...]")
    add("no_learning", nargs="?", metavar="no-learning=LIB", help="compare with this one too")
    add("--runs", type=positive, default=1, metavar="N", help="default: %(default)s")
    add("--rules-dir", type=Path, metavar="DIR", help="keep rules here, and reuse those it has")
    add("--retune", action="store_true", help="replace the rules that DIR has")
    add("--goal", choices=["settled", "mean", "peak"], help="passed on to mcxt tune")
    add("--budget", type=positive, metavar="RUNS", help="passed on to mcxt tune")


def add_hindsight(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=hindsight)
    add_subjects(parser)
    add = parser.add_argument
    add("shim", metavar="mcxt=LIB[,VAR=value...]")
    add("no_learning", metavar="no-learning=LIB", help="built with -DMCXT_ABLATE_LEARNING")
    add("--runs", type=positive, default=1, metavar="N", help="default: %(default)s")


def add_comparing(parser: argparse.ArgumentParser, runs: int) -> None:
    add_measuring(parser)
    add_best(parser)
    add = parser.add_argument
    add("--runs", type=positive, default=runs, metavar="N", help="default: %(default)s")
    add("--peers", choices=["none", "stock", "all"], default="stock", help="all adds tuned ones")
    add("--policies", action="store_true", help="add the contender mcxt under each single policy")


def add_growing(parser: argparse.ArgumentParser) -> None:
    add_comparing(parser, runs=3)
    add = parser.add_argument
    add("--objects", type=object_count, default=10**7, metavar="N", help="default: %(default)s")


def add_counting(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=count_contention)
    add_subjects(parser)
    add = parser.add_argument
    add("--threads", type=positives, default="2,64", metavar="N,M", help="default: %(default)s")


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="results saved with --json")
    parser.add_argument("--show", type=words, default=[], metavar="A,B", help="these contenders")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command = parser.add_subparsers(dest="command", required=True).add_parser
    add_comparing(command("speed", help="time allocation patterns"), runs=5)
    add_growing(command("latency", help="the slowest calls while a heap grows and drops"))
    add_growing(command("scaling", help="the time for a call with ten times the live objects"))
    add_growing(command("chase", help="random reads in a large heap: what huge pages gain"))
    add_counting(
        command("contention", help="count the locks and shared writes of this tree's shim")
    )
    add_comparing(command("startup", help="the time and RSS of /bin/true"), runs=9)
    add_profiling(command("overhead", help="what a setting adds to real programs' CPU time"))

    scoreboard = command("scoreboard", help="RSS and CPU time of real programs")
    add_comparing(scoreboard, runs=1)
    scoreboard.add_argument("--floor", action="store_true", help="add a perfect allocator's RSS")
    scoreboard.add_argument(
        "--rules-dir", type=Path, metavar="DIR", help="add mcxt with the rules that tune left here"
    )
    add_tuning(command("tune", help="what rules tuned on one input gain on another"))
    add_hindsight(command("hindsight", help="how much of the best placement's gain auto learns"))

    creep = command("creep", help="settled RSS after each burst of a long run")
    add_measuring(creep)
    creep.add_argument("--duration", type=positive, default=1200, metavar="SECONDS")
    creep.set_defaults(only=["perl-mail"])

    reporting = command("report", help="print the tables of saved results")
    add_reading(reporting)
    add_best(reporting)
    reporting.set_defaults(action=report)

    plotting = command("plot", help="draw one workload's RSS over time from saved results")
    add_reading(plotting)
    plotting.add_argument("workload")
    plotting.add_argument("output", type=Path, help="the SVG file to write")
    plotting.set_defaults(action=draw)
    return parser


def main() -> int:
    args = make_parser().parse_args()
    try:
        status: int = args.action(args)
    except (BenchError, OSError) as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
