"""
Asks the kernel whether any process still writes a live file.

/proc cannot settle that, since it hides other containers' processes.  But the kernel refuses a
read lease on a file that is open for writing, and a mapping keeps its file open.  See fcntl(2).
"""

from __future__ import annotations

import ctypes
import fcntl
import signal
from typing import BinaryIO

# tmpfs, ramfs, ext4 and XFS.  A mapping of an overlay's file holds only the file beneath, so there
# a lease is granted while the process runs.
TRUSTED_FILE_SYSTEMS = (0x01021994, 0x858458F6, 0xEF53, 0x58465342)
STATFS_WORDS = 32  # more than struct statfs has, which starts with the type


class NoAnswerError(Exception):
    """Its message says why the kernel cannot tell."""


def is_written(file: BinaryIO) -> bool:
    """`file` must be open for reading alone.  Raises NoAnswerError."""
    if _file_system(file) not in TRUSTED_FILE_SYSTEMS:
        raise NoAnswerError("its file system is not tmpfs, ext4 or XFS")
    try:
        # Whoever opens the file for writing meanwhile would otherwise end us with SIGIO.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return True
    except PermissionError as error:
        raise NoAnswerError("only its owner, or root with CAP_LEASE, may ask") from error
    except OSError as error:
        raise NoAnswerError("this kernel grants no leases") from error
    return False


def _file_system(file: BinaryIO) -> int | None:
    status = (ctypes.c_ulong * STATFS_WORDS)()
    return int(status[0]) if ctypes.CDLL(None).fstatfs(file.fileno(), status) == 0 else None
