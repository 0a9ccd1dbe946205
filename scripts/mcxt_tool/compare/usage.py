"""
The CPU time and page faults of a tree of processes.

wait4() gives them exactly, for a process and all those that it has waited for.  But the kernel
throws away the counts of a process whose parent ignores SIGCHLD, as many forking servers do.  So
each process's own counts are also read while it runs, which gives a floor for the total.
"""

from __future__ import annotations

import resource
from collections.abc import Set
from typing import NamedTuple

from .. import procfs

# A smaller loss than this share is worth no warning.
LOSS_WORTH_TELLING = 0.05


class Counts(NamedTuple):
    cpu_seconds: float = 0.0
    system_seconds: float = 0.0
    page_faults: int = 0

    def plus(self, other: Counts) -> Counts:
        return Counts._make(a + b for a, b in zip(self, other, strict=True))


class Usage:
    def __init__(self) -> None:
        self._reaped = Counts()
        self._running: dict[int, Counts] = {}
        self._ended = Counts()  # as they were last seen

    def add_reaped(self, usage: resource.struct_rusage) -> None:
        faults = usage.ru_minflt + usage.ru_majflt
        counts = Counts(usage.ru_utime + usage.ru_stime, usage.ru_stime, faults)
        self._reaped = self._reaped.plus(counts)

    def observe(self, pids: Set[int]) -> None:
        for pid in self._running.keys() - pids:
            self._ended = self._ended.plus(self._running.pop(pid))
        for pid in pids:
            if stat := procfs.stat(pid):
                cpu_seconds = stat.user_seconds + stat.system_seconds
                self._running[pid] = Counts(cpu_seconds, stat.system_seconds, stat.page_faults)

    def total(self) -> Counts:
        """For a tree that has ended."""
        self.observe(set())
        return Counts._make(map(max, self._reaped, self._ended))

    def is_partial(self) -> bool:
        """System time is no guide, since the kernel only estimates its share."""
        total, kept = self.total(), 1 - LOSS_WORTH_TELLING
        return (
            self._reaped.page_faults < kept * total.page_faults
            or self._reaped.cpu_seconds < kept * total.cpu_seconds
        )
