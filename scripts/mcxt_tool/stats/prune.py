"""Removes the live files of dead processes.  Any doubt keeps a file."""

from __future__ import annotations

import os
import time
from typing import BinaryIO

from .. import console
from ..errors import CommandError, ExitStatus
from . import lease
from .folder import files_in
from .ledger import MAGIC
from .snapshot import without_waiting

# A file without a header may be one that a process is just making.
BLANK_FILE_SECONDS = 60


def prune(folder: str) -> ExitStatus:
    status = ExitStatus.OK
    for path in files_in(folder):
        try:
            if _remove_if_dead(path):
                print(f"removed {console.printable(path)}")
        except FileNotFoundError:
            pass  # Its process has exited, and removed it.
        except lease.NoAnswerError as error:
            console.say(f"kept {path}: cannot tell whether its process runs, since {error}")
            status = ExitStatus.BAD_INPUT
        except (OSError, CommandError) as error:
            console.say(f"kept {path}: {getattr(error, 'strerror', error)}")
            status = ExitStatus.BAD_INPUT
    return status


def _remove_if_dead(path: str) -> bool:
    if os.path.islink(path):
        raise CommandError("it is a link")
    with open(path, "rb", opener=without_waiting) as file:
        return _is_past_its_start(file) and not lease.is_written(file) and _remove(path, file)


def _is_past_its_start(file: BinaryIO) -> bool:
    start = file.read(len(MAGIC))
    if start != MAGIC and start.strip(b"\0"):
        raise CommandError("it is not a MCXT_LIVE file")
    return start == MAGIC or time.time() - os.fstat(file.fileno()).st_mtime > BLANK_FILE_SECONDS


def _remove(path: str, judged: BinaryIO) -> bool:
    """
    In the middle of an exec nobody writes the old file, and the new program is about to put its
    own under that name.  unlink() could hit the new one, whereas a rename can be taken back.
    """
    aside = f"{path}.{os.urandom(4).hex()}"
    os.rename(path, aside)
    is_same = False
    try:
        is_same = os.path.samestat(os.lstat(aside), os.fstat(judged.fileno()))
    finally:
        if is_same:
            os.unlink(aside)
        else:
            os.rename(aside, path)
    return is_same
