"""Refuses a command line that makes no sense, before anything is read or written."""

from __future__ import annotations

import argparse
import os
import sys

from .. import files
from ..errors import CommandError
from .outputs import EXPORTS, STDOUT, outputs_of
from .prometheus import MOST_SITES
from .sources import is_pid

CONFLICTS = {
    "prune": ("watch", "prometheus", "totals", "diff", "by", "json", *EXPORTS),
    "watch": ("diff", "by", "json", *EXPORTS),
    "prometheus": ("diff", "by", "json", *EXPORTS),
    "totals": ("by", "json", *EXPORTS),
}


def check_usage(options: argparse.Namespace) -> None:
    _check_inputs(options)
    _check_company(options)
    _check_outputs(options)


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
    outputs = outputs_of(options)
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
