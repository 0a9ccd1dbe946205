"""Samples a running command, and shows how it is getting on."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from .. import console
from ..comparison import MIB, Sample
from .census import Census
from .interrupts import Interrupts
from .process_tree import ProcessTree, Supervisor, has_ended_child
from .series import Series

SAMPLE_SECONDS = 0.005
# Reading PSS walks a process's page tables.  Pausing this many times as long keeps that from
# slowing a large tree.
PAUSE_PER_SAMPLING_TIME = 5
PROGRESS_SECONDS = 0.2


class Watch:
    def __init__(
        self,
        tree: ProcessTree,
        environment: Mapping[str, str],
        supervisor: Supervisor,
        interrupts: Interrupts,
        label: str,
    ) -> None:
        self.tree = tree
        self.supervisor = supervisor
        self.series = Series()
        self.census = Census(environment)
        self.pids: list[int] = []  # those in the last sample
        self._interrupts = interrupts
        self._label = label
        self._started = time.monotonic()
        self._sample_due = 0.0
        self._progress_due = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def step(self, activity: str, is_over: Callable[[], bool] = lambda: False) -> None:
        """
        Takes a sample, waits until the next is due, and brings the trees up to date.

        A large tree has long pauses.  They end when a process does, or at `is_over`, so that they
        do not count as the run's time.
        """
        self._interrupts.check()
        if self.seconds >= self._sample_due:
            self._sample(activity)
        time.sleep(SAMPLE_SECONDS)
        while (left := self._sample_due - self.seconds) > 0 and not has_ended_child():
            if is_over():
                break
            time.sleep(min(left, SAMPLE_SECONDS))
        self.supervisor.refresh()

    def _sample(self, activity: str) -> None:
        now, work_before = self.seconds, time.thread_time()
        if memory := self.tree.memory():
            self.series.add(Sample(round(now, 6), sum(memory.values())))
            self.pids = sorted(memory)
        if len(self.tree.members) > 1:  # A lone process has nobody but us to wait for it.
            self.tree.usage.observe(self.tree.members)
        work = time.thread_time() - work_before
        self.census.observe(memory)
        if now >= self._progress_due:
            self._progress_due = now + PROGRESS_SECONDS
            size = f", {sum(memory.values()) / MIB:.1f} MiB" if memory else ""
            self.show(f"{activity}, {now:.0f} s{size}")
        self._sample_due = self.seconds + work * PAUSE_PER_SAMPLING_TIME

    def show(self, text: str) -> None:
        console.progress(f"{self._label}: {text}")
