"""The command line.  Each action adds its own parser, which names its `handler`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from . import console, installation
from .errors import SIGNAL_STATUS_BASE, CommandError, ExitStatus

MODULES = {"run": ".run", "compare": ".compare.cli", "stats": ".stats.cli", "tune": ".tune.cli"}

EPILOG = """\
examples:
  mcxt run -- ./server                  use the allocator
  mcxt compare -- ./indexer data/       measure what it saves
  mcxt stats heap.json                  see what holds the rest
  mcxt tune -o app.rules -- ./server    write rules that save more

Each action has a --help of its own.
"""


def main(arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser(arguments).parse_args(arguments)
    try:
        status: int = options.handler(options)
        sys.stdout.flush()
    except CommandError as error:
        console.say(str(error))
        return error.status
    except KeyboardInterrupt:
        return SIGNAL_STATUS_BASE + signal.SIGINT
    except BrokenPipeError:
        # The reader, such as head, has had enough.  Python would complain in its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNAL_STATUS_BASE + signal.SIGPIPE
    except OSError as error:
        console.say(str(error))
        return ExitStatus.BAD_INPUT
    return status


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcxt",
        description="Run programs on the mcxt allocator, and measure what it saves.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mcxt {installation.VERSION}")
    subparsers = parser.add_subparsers(dest="action", required=True)
    # Importing all four takes longer than a reading of `stats --totals` does.
    named = [action for action in arguments[:1] if action in MODULES]
    for action in named or MODULES:
        importlib.import_module(MODULES[action], __package__).add_parser(subparsers)
    return parser
