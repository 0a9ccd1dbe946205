"""Takes mcxt-stats documents from live files, and from the processes that write them."""

from __future__ import annotations

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cached_property
from typing import BinaryIO

from .. import procfs
from ..errors import CommandError
from . import lease, live_document, summary
from .document import Document
from .folder import LIVE_NAME
from .ledger import Ledger, read_ledger
from .residency import kernel_figures, residency


class Detail(Enum):
    SITES = auto()
    TOTALS = auto()
    HEADER = auto()  # for a dead process that is only to be counted


class Reader:
    """For one look at some processes or files: it remembers which processes there were."""

    def __init__(
        self,
        detail: Detail = Detail.SITES,
        dead_detail: Detail | None = None,
        is_one_of_several: bool = False,
    ) -> None:
        self._detail = detail
        self._dead_detail = dead_detail or detail
        self._is_one_of_several = is_one_of_several

    def of_process(self, pid: int) -> Document | None:
        """None if it has no live file of its own."""
        for mapping in _live_mappings(pid):
            with _open_mapped(pid, mapping) as file:
                ledger = read_ledger(file, mapping.path)
            # A child of vfork() or of a bare clone() still has its parent's.
            if ledger.pid == procfs.own_pid(pid):
                return self._of_running(ledger, pid)
        return None

    def of_file(self, file: BinaryIO, name: str) -> Document:
        is_written = _is_written(file)
        ledger = read_ledger(file, name, with_records=False)
        pid = None if is_written is False else self._writer(os.fstat(file.fileno()), ledger.pid)
        if pid is not None or is_written or self._dead_detail is not Detail.HEADER:
            ledger = read_ledger(file, name)
        if pid is not None:
            with suppress(ProcessLookupError):
                return self._of_running(ledger, pid)
        elif is_written:  # by a process that we cannot see
            return self._of_unseen(ledger)
        if self._dead_detail is Detail.TOTALS and ledger.tail is not None:
            return summary.of_ended(ledger)
        return live_document.of_ended(ledger)

    def _is_brief(self, ledger: Ledger) -> bool:
        """An older file's blocks do not say what is live, so it needs all its samples."""
        return self._detail is Detail.TOTALS and ledger.tail is not None

    def _of_unseen(self, ledger: Ledger) -> Document:
        of_running = summary.of_running if self._is_brief(ledger) else live_document.of_running
        return of_running(ledger, ledger.pid, None, None)

    def _of_running(self, ledger: Ledger, pid: int) -> Document:
        is_brief = self._is_brief(ledger)
        sizes = _kernel_sizes(pid, is_quick=is_brief and not self._is_one_of_several)
        with residency(procfs.live_thread(pid), sizes) as resident:
            if is_brief:
                document = summary.of_running(ledger, pid, kernel_figures(sizes), resident)
            else:
                # A span that is larger than the process is damage, and would take hours to look up.
                limit = procfs.address_space(pid)
                ledger.spans = [span for span in ledger.spans if not 0 < limit < span.size]
                document = live_document.of_running(ledger, pid, kernel_figures(sizes), resident)
        if procfs.address_space(pid) == 0:
            raise ProcessLookupError  # Its pages went while they were being counted.
        if document["kernel"] is not None and "Pss_Anon" in sizes:
            document["kernel"].update(pss_bytes=sizes["Pss"], anonymous_pss_bytes=sizes["Pss_Anon"])
        return document

    def _writer(self, file: os.stat_result, own_pid: int) -> int | None:
        """The number in the file may be a container's, or by now another process's."""
        if procfs.own_pid(own_pid) == own_pid and _has_mapped(own_pid, file):
            return own_pid
        return next((pid for pid in self._by_own_pid[own_pid] if _has_mapped(pid, file)), None)

    @cached_property
    def _by_own_pid(self) -> defaultdict[int, list[int]]:
        pids = defaultdict(list)
        for pid in sorted(procfs.all_pids()):
            pids[procfs.own_pid(pid)].append(pid)
        return pids


def of_processes(pids: Iterable[int]) -> list[Document]:
    """Leaves out any that has no live file, has gone, or cannot be read."""
    documents = []
    for pid in pids:
        with suppress(OSError, CommandError):
            documents.append(Reader().of_process(pid))
    return [document for document in documents if document is not None]


def may_be_running(path: str) -> bool:
    with suppress(OSError), open(path, "rb", opener=without_waiting) as file:
        return _is_written(file) is not False
    return False


def is_being_made(file: BinaryIO) -> bool:
    """Of a live file that has no header yet."""
    return bool(_is_written(file))


def without_waiting(path: str, flags: int) -> int:
    """An opener, for where a process could have put a FIFO since we looked."""
    return os.open(path, flags | os.O_NONBLOCK)


def _is_written(file: BinaryIO) -> bool | None:
    try:
        return lease.is_written(file)
    except lease.NoAnswerError:
        return None


def _kernel_sizes(pid: int, is_quick: bool) -> dict[str, int]:
    """For smaps_rollup the kernel visits every page.  Its running counts are free, but lack PSS."""
    status = procfs.sizes(pid, "status") if is_quick else {}
    if "RssAnon" in status:
        return {"Rss": status["VmRSS"], "Anonymous": status["RssAnon"]}
    return procfs.sizes(pid, "smaps_rollup")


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
                return open(path, "rb", opener=without_waiting)
    raise CommandError(f"cannot open {mapping.path}, the live file of process {pid}: {cause}")


def _has_mapped(pid: int, file: os.stat_result) -> bool:
    with suppress(OSError):
        for mapping in _live_mappings(pid):
            for path in _paths_to(pid, mapping):
                with suppress(OSError):
                    if mapping.inode == file.st_ino and os.path.samestat(os.stat(path), file):
                        return True
    return False
