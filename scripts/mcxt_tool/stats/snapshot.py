"""Takes mcxt-stats documents from live files, and from the processes that write them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import BinaryIO

from .. import procfs
from ..errors import CommandError
from . import live_document
from .document import Document
from .ledger import Ledger, read_ledger
from .residency import kernel_figures, residency

LIVE_NAME = "mcxt-*.live"


def of_processes(pids: Iterable[int]) -> list[Document]:
    """Leaves out any that has no live file, has gone, or cannot be read."""
    documents = []
    for pid in pids:
        with suppress(OSError, CommandError):
            documents.append(of_process(pid))
    return [document for document in documents if document is not None]


def of_process(pid: int) -> Document | None:
    """None if it has no live file of its own."""
    for mapping in _live_mappings(pid):
        with _open_mapped(pid, mapping) as file:
            ledger = read_ledger(file, mapping.path)
        # A child of vfork() or of a bare clone() still has its parent's.
        if ledger.pid == procfs.own_pid(pid):
            return _of_running(ledger, pid)
    return None


def of_file(file: BinaryIO, name: str) -> Document:
    ledger = read_ledger(file, name)
    pid = _writer(os.fstat(file.fileno()), ledger.pid)
    if pid is not None:
        with suppress(ProcessLookupError):
            return _of_running(ledger, pid)
    return live_document.of_ended(ledger)


def _of_running(ledger: Ledger, pid: int) -> Document:
    totals = procfs.sizes(pid, "smaps_rollup")
    # A span that is larger than the process is damage, and would take hours to look up.
    limit = procfs.address_space(pid)
    ledger.spans = [span for span in ledger.spans if not 0 < limit < span.size]
    with residency(procfs.live_thread(pid), totals) as resident:
        document = live_document.of_running(ledger, pid, kernel_figures(totals), resident)
    if procfs.address_space(pid) == 0:
        raise ProcessLookupError  # Its pages went while they were being counted.
    return document


def _live_mappings(pid: int) -> list[procfs.Mapping]:
    mappings = procfs.mapped_files(pid)
    return [m for m in mappings if fnmatchcase(os.path.basename(m.path), LIVE_NAME)]


def _paths_to(pid: int, mapping: procfs.Mapping) -> list[str]:
    """For a container, for a chroot, and last, since it takes privilege, for a deleted file."""
    return [
        procfs.entry(pid, f"root{mapping.path}"),
        mapping.path,
        procfs.entry(pid, f"map_files/{mapping.start:x}-{mapping.end:x}"),
    ]


def _open_mapped(pid: int, mapping: procfs.Mapping) -> BinaryIO:
    cause = "it has been deleted, and only root can still reach it"
    for path in _paths_to(pid, mapping):
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and status.st_ino == mapping.inode:
                cause = "only its owner can read it"
                return open(path, "rb", opener=_without_waiting)
    raise CommandError(f"cannot open {mapping.path}, the live file of process {pid}: {cause}")


def _without_waiting(path: str, flags: int) -> int:
    """The process could have put a FIFO there since we looked."""
    return os.open(path, flags | os.O_NONBLOCK)


def _writer(file: os.stat_result, own_pid: int) -> int | None:
    """The number in the file may be a container's, or by now another process's."""
    for pid in sorted(procfs.all_pids()):
        if procfs.own_pid(pid) == own_pid and _has_mapped(pid, file):
            return pid
    return None


def _has_mapped(pid: int, file: os.stat_result) -> bool:
    with suppress(OSError):
        for mapping in _live_mappings(pid):
            for path in _paths_to(pid, mapping):
                with suppress(OSError):
                    if mapping.inode == file.st_ino and os.path.samestat(os.stat(path), file):
                        return True
    return False
