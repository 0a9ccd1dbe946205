"""A command and all that it starts, daemons included: finding, weighing and ending them."""

from __future__ import annotations

import ctypes
import functools
import os
import resource
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .. import console, procfs
from ..program import start_failure
from .interrupts import Interrupts
from .usage import Usage

PR_SET_CHILD_SUBREAPER = 36
HURRIED_STOP_SECONDS = 2.0
DYING_SECONDS = 15.0  # A large process takes a while to give its pages back.
STOP_POLL_SECONDS = 0.005
# A process that shows no memory for this long is not merely on its way out.
HIDDEN_SECONDS = 0.5
CRASH_SIGNALS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE}
# Names the contender to --ready and --load, and so marks their processes.
HELPER_VARIABLE = "COMPARE_CONTENDER"


@dataclass(frozen=True)
class Streams:
    stdin: int
    stdout: int
    stderr: int


class ProcessTree:
    """Made by a Supervisor, which keeps `members` up to date."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], streams: Streams
    ) -> None:
        self.crash: int | None = None  # the signal, if any other member was seen to crash
        self.had_to_be_killed = False
        self.usage = Usage()
        self.largest_rss = 0  # the kernel's high-water mark, which misses no spike
        self.lacks_pss = False  # several processes had to be summed by their RSS
        self.has_hidden_memory = False  # a member ran on, and /proc showed none for it
        try:
            # In a session of its own, so that Ctrl-C comes to us alone.
            self._root = subprocess.Popen(
                command,
                env=environment,
                stdin=streams.stdin,
                stdout=streams.stdout,
                stderr=streams.stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise start_failure(command[0], error) from error
        self.session = self._root.pid
        self.members = {self._root.pid}
        self._daemons: set[int] = set()  # seen at work after the command had ended
        self._daemon_status = 0  # of the last of them to end
        self._hidden_since: dict[int, float] = {}

    @property
    def status(self) -> int:
        """The command's, or else its last daemon's.  Minus the signal if that was killed."""
        return self._root.returncode or (0 if self.members else self._daemon_status)

    @property
    def command_has_ended(self) -> bool:
        return self._root.returncode is not None

    def memory(self) -> dict[int, int]:
        """
        Bytes by process: RSS for a lone one, else PSS, so that shared pages count once.

        Empty if a process exited or called exec meanwhile: its share of those pages then passed
        to the others between two readings, and would count twice.
        """
        before = self._resident()
        if len(before) <= 1:
            return before
        if not _kernel_has_pss():
            self.lacks_pss = True
            return before
        shares = {
            pid: procfs.sizes(pid, "smaps_rollup").get("Pss", rss) for pid, rss in before.items()
        }
        after = self._resident()
        is_steady = all(after.get(pid, 0) >= rss / 2 for pid, rss in before.items())
        return shares if is_steady else {}

    def _resident(self) -> dict[int, int]:
        resident = {}
        for pid in self.members:
            status = procfs.sizes(pid, "status")
            if status.get("VmRSS"):
                resident[pid] = status["VmRSS"]
                self.largest_rss = max(self.largest_rss, status.get("VmHWM", 0))  # not in gVisor
                self._hidden_since.pop(pid, None)
            elif "VmRSS" in status:
                self._judge_empty(pid)
        if self.command_has_ended:
            self._daemons = self._daemons & self.members | resident.keys()
        return resident

    def _judge_empty(self, pid: int) -> None:
        """gVisor shows an RSS of 0 for a process that has ended, or whose main thread has."""
        stat, now = procfs.stat(pid), time.monotonic()
        if stat and stat.wait_status is None:
            self.has_hidden_memory |= now - self._hidden_since.setdefault(pid, now) > HIDDEN_SECONDS

    def leaders(self) -> set[int]:
        """The members that no other member will wait for."""
        stats = {pid: procfs.stat(pid) for pid in self.members}
        return {pid for pid, stat in stats.items() if stat and stat.parent not in self.members}

    def reap(self) -> None:
        for pid in list(self.members):
            with suppress(ChildProcessError):  # Its own parent is still there to do it.
                ended, wait_status, usage = os.wait4(pid, os.WNOHANG)
                if ended:
                    self._account(pid, os.waitstatus_to_exitcode(wait_status), usage)

    def _account(self, pid: int, status: int, usage: resource.struct_rusage) -> None:
        self.members.remove(pid)
        self.usage.add_reaped(usage)
        # A child's mark starts from that of the process that forked it, which is this one.
        if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
            self.largest_rss = max(self.largest_rss, usage.ru_maxrss * procfs.KIB)
        if pid == self._root.pid and not self.command_has_ended:
            self._root.returncode = status
        elif -status in CRASH_SIGNALS:
            self.crash = -status
        elif pid in self._daemons:
            # A master may well end its workers with SIGTERM, and not wait for them.
            self._daemon_status = status if status > 0 or status == -signal.SIGKILL else 0


class Supervisor:
    """
    Follows the command, which is the first tree that it starts, and the helpers that drive it.

    This process adopts their orphans, so every member descends from it, and the CPU time of every
    member reaches it through wait4().  An orphan is the command's, unless its session or its
    environment shows it to be a helper's.
    """

    def __init__(self, interrupts: Interrupts) -> None:
        _adopt_orphans()
        self._interrupts = interrupts
        self._strangers = procfs.all_pids()
        self._trees: list[ProcessTree] = []

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, *_: object) -> None:
        for tree in reversed(self._trees):
            self.stop(tree, HURRIED_STOP_SECONDS)

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], streams: Streams
    ) -> ProcessTree:
        self._trees[1:] = [helper for helper in self._trees[1:] if helper.members]
        self._trees.append(ProcessTree(command, environment, streams))
        return self._trees[-1]

    def refresh(self) -> None:
        # Reaping comes first: whatever lives on is then below a child of ours, which stays in
        # /proc throughout the scan.
        for tree in self._trees:
            tree.reap()
        present = procfs.all_pids()
        self._strangers &= present
        for tree in self._trees:
            tree.members &= present
        # One whose parent is itself new and comes later is settled by the next scan.
        for pid in sorted(present.difference(self._strangers, *(t.members for t in self._trees))):
            if stat := procfs.stat(pid):
                self._place(pid, stat)

    def _place(self, pid: int, stat: procfs.Stat) -> None:
        if stat.parent == os.getpid():
            self._orphans_tree(pid, stat.session).members.add(pid)
        for family in (self._strangers, *(tree.members for tree in self._trees)):
            if stat.parent in family and stat.parent != os.getpid():
                family.add(pid)

    def _orphans_tree(self, pid: int, session: int) -> ProcessTree:
        for tree in self._trees:
            if tree.session == session:
                return tree
        return self._trees[-1 if procfs.has_variable(pid, HELPER_VARIABLE) else 0]

    def stop(self, tree: ProcessTree, patience: float) -> None:
        """
        Asks the leaders, so that a master can wind its workers down in its own way.  Half way
        through its patience it asks everyone, and at the end it insists.
        """
        started = time.monotonic()
        asked: set[int] = set()
        self.refresh()
        while tree.members:
            if self._interrupts.received:
                patience = min(patience, HURRIED_STOP_SECONDS)
            waited = time.monotonic() - started
            targets = tree.members if waited > patience / 2 else tree.leaders()
            _signal(targets - asked, signal.SIGTERM)
            asked |= targets
            if waited > patience:
                tree.had_to_be_killed = True
                _signal(tree.members, signal.SIGKILL)
            if waited > patience + DYING_SECONDS:
                # It has changed its user, or is stuck in the kernel.
                console.say(f"cannot end process {', '.join(map(str, sorted(tree.members)))}")
                self._strangers |= tree.members
                tree.members.clear()
            time.sleep(STOP_POLL_SECONDS)
            self.refresh()


def has_ended_child() -> bool:
    """A cheap way to learn that a Supervisor's next refresh will have news."""
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return False


@functools.cache
def _kernel_has_pss() -> bool:
    return "Pss" in procfs.sizes(os.getpid(), "smaps_rollup")


def _signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _adopt_orphans() -> None:
    # Where SIGCHLD is ignored, the kernel throws exit statuses away.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) != 0:
        raise OSError(ctypes.get_errno(), "cannot follow the command's child processes")
