"""Finds the files in a folder, and tells which live files an exec has left behind."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase

from .. import procfs
from ..errors import CommandError

LIVE_NAME = "mcxt-*.live"
TAGGED_NAME = re.compile(r"mcxt-(\d+)-([0-9a-f]{8})\.live")
TAGS = 1 << 32
NAMES_TRIED = 8  # as in preload/pages/live_file.c


def files_in(folder: str, pattern: str = LIVE_NAME) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise CommandError(f"cannot read {folder}: {error.strerror}") from error
    paths = (os.path.join(folder, name) for name in names if fnmatchcase(name, pattern))
    return list(filter(os.path.isfile, paths))


def current_live_files(folder: str) -> list[str]:
    paths = files_in(folder)
    left_out = {*_successors(paths), *_our_own(paths)}
    return [path for path in paths if path not in left_out]


def successor_of(path: str) -> str | None:
    folder, name = os.path.split(path)
    if TAGGED_NAME.fullmatch(name):
        with suppress(CommandError):
            folder = folder or os.curdir
            return _successors(files_in(folder)).get(os.path.join(folder, name))
    return None


def _our_own(paths: Iterable[str]) -> list[str]:
    """In a container whose image sets the variables, this command has a live file too."""
    if "MCXT_LIVE" in os.environ:
        with suppress(OSError):
            mapped = {mapping.path for mapping in procfs.mapped_files(os.getpid())}
            return [path for path in paths if os.path.realpath(path) in mapped]
    return []


def _successors(paths: Iterable[str]) -> dict[str, str]:
    """
    A process that cannot remove its file at an exec takes the next tag that it can have.  That is
    a lower one again if the first file has since been pruned, so the newest file is the current.
    """
    by_pid = defaultdict(list)
    for path in paths:
        if found := TAGGED_NAME.fullmatch(os.path.basename(path)):
            with suppress(OSError):
                by_pid[found[1]].append((int(found[2], 16), os.stat(path).st_mtime_ns, path))
    successors = {}
    for files in by_pid.values():
        for tag, _, path in files:
            steps = ((time, _steps(tag, other), name) for other, time, name in files)
            _, _, newest = max(each for each in steps if abs(each[1]) < NAMES_TRIED)
            if newest != path:
                successors[path] = newest
    return successors


def _steps(start: int, end: int) -> int:
    """Tags wrap around."""
    return (end - start + TAGS // 2) % TAGS - TAGS // 2
