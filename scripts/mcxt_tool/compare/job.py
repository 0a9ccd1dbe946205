"""What is to be run, and the options that say how a service is driven."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass

from .. import arguments, console, preload
from ..comparison import Service
from ..errors import CommandError
from .load_output import parse_line

SETTLE_SECONDS = 1.0
# Above the minute for which Linux may keep a port from a server that lacks SO_REUSEADDR.
READY_TIMEOUT_SECONDS = 90.0
STOP_TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True)
class Job:
    command: list[str]
    environment: dict[str, str]  # stock malloc's, which --ready and --load get too
    service: Service | None = None
    ready_timeout: float = READY_TIMEOUT_SECONDS
    load_timeout: float = math.inf
    stop_timeout: float = STOP_TIMEOUT_SECONDS
    checks_output: bool = False


def add_service_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "a service", "--ready, --load, --duration or --settle makes COMMAND one, which mcxt stops."
    )
    group.add_argument(
        "--ready",
        metavar="CMD",
        type=arguments.not_blank,
        help="a shell command to repeat until it succeeds: the service is then up",
    )
    load = group.add_mutually_exclusive_group()
    load.add_argument(
        "--load",
        metavar="CMD",
        type=arguments.not_blank,
        help="a shell command that drives the service; it is not measured",
    )
    group.add_argument(
        "--idle-after",
        metavar="LINE",
        type=parse_line,
        help="--load prints this line when its work is done, and stays connected during the rest",
    )
    for owner, name, kind, purpose in [
        (load, "duration", arguments.positive, "how long to let it run, in place of --load"),
        (group, "settle", arguments.seconds, f"the rest after that (default: {SETTLE_SECONDS:g})"),
        (
            group,
            "ready-timeout",
            arguments.positive,
            f"fail if it is not up by then (default: {READY_TIMEOUT_SECONDS:g})",
        ),
        (group, "load-timeout", arguments.positive, "fail if --load takes longer (default: never)"),
        (
            group,
            "stop-timeout",
            arguments.positive,
            f"the time from SIGTERM to SIGKILL (default: {STOP_TIMEOUT_SECONDS:g})",
        ),
    ]:
        owner.add_argument(f"--{name}", metavar="SECONDS", type=kind, help=purpose)


def from_options(
    options: argparse.Namespace,
    checks_output: bool = False,
    figures: Sequence[tuple[str, str]] = (),
) -> Job:
    command = arguments.command(options)
    if len({name.lower() for name, _ in figures}) < len(figures):
        raise CommandError("each --figure needs a name of its own")
    service = None
    if options.ready or options.load or options.duration or options.settle is not None:
        settle = SETTLE_SECONDS if options.settle is None else options.settle
        service = Service(
            options.ready, options.load, options.duration, settle, options.idle_after, dict(figures)
        )
    for option, value in [
        ("--load-timeout", options.load_timeout),
        ("--idle-after", options.idle_after),
        ("--figure", figures),
    ]:
        if value and not options.load:
            raise CommandError(f"{option} needs --load")
    if (options.ready_timeout or options.stop_timeout) and not service:
        raise CommandError("a timeout needs a service: give --ready, --load or --duration")

    environment, removed = preload.without_allocators(preload.inherited_environment())
    if removed:
        console.say(f"ignoring, from the environment: {', '.join(removed)}")
    return Job(
        command,
        environment,
        service,
        options.ready_timeout or READY_TIMEOUT_SECONDS,
        options.load_timeout or math.inf,
        options.stop_timeout or STOP_TIMEOUT_SECONDS,
        checks_output,
    )
