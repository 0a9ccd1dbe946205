"""One run of a job in one environment, watched from outside."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from .. import console, preload
from ..comparison import Phase, Run, Service
from .capture import Capture
from .census import Census
from .interrupts import Interrupts
from .job import Job
from .process_tree import ProcessTree, Streams, Supervisor
from .series import thin
from .service import Driver, EarlyExitError, ServiceError, ending, is_ready_too_soon
from .shared_input import SharedInput
from .watch import Watch
from .workers import Workers

STRAGGLER_NOTICE_SECONDS = 2.0
# A batch job has no settled moment that could be known beforehand, so its hook is called again
# and again, and is given a small share of the time.
HOOK_SECONDS = 0.25
PAUSE_PER_HOOK_TIME = 20
PORT_RETRY_SECONDS = 0.5
# So many workers that end with the load are taken for a process for each connection.
CONNECTION_PROCESSES = 4
REFERENCE = "the first run under stock malloc"

Hook = Callable[[list[int]], None]  # is given the command's processes


@dataclass
class Outcome:
    run: Run
    census: Census
    failure: str | None  # one that needs no other run to tell
    had_to_be_killed: bool
    process_count: int  # in the last sample
    has_exited_early: bool = False
    output_digest: bytes | None = None
    shim_messages: list[str] = field(default_factory=list)
    last_words: list[str] = field(default_factory=list)
    helper_last_words: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def deviation_from(self, stock: Outcome, reference: str = REFERENCE) -> str | None:
        """Why this run counts as failed, given a good one and what to call that."""
        if self.failure:
            return self.failure
        if self.had_to_be_killed != stock.had_to_be_killed:
            stop = "had to be killed" if self.had_to_be_killed else "stopped when asked"
            return f"{stop}, unlike {reference}"
        status, expected = self.run.status, stock.run.status
        if status != expected and min(status, expected) < 0:
            return f"{ending(status)}, unlike {reference}"
        if status != expected:
            return f"{ending(status)} instead of {expected}"
        if self.output_digest != stock.output_digest:
            return f"wrote other output than {reference}"
        return None


class Runner:
    """Runs a job as often as it is asked to, with the same input each time."""

    def __init__(self, job: Job, stdin: SharedInput, interrupts: Interrupts) -> None:
        self._job = job
        self._stdin = stdin
        self._interrupts = interrupts
        self._has_run = False

    def run(
        self,
        name: str,
        environment: Mapping[str, str],
        on_settled: Hook | None = None,
        label: str | None = None,
    ) -> Outcome:
        """
        Leaves no process behind, even when it raises Interrupted.

        For a service, on_settled is called once, before the stop.  For a batch job it is called
        every so often, so that the last call is the nearest to the end.
        """
        deadline = time.monotonic() + self._job.ready_timeout
        while True:
            outcome = self._attempt(name, environment, on_settled, label or name)
            if not (self._has_run and _found_port_taken(outcome) and time.monotonic() < deadline):
                self._has_run = True
                return outcome
            console.progress(f"{label or name}: waiting for the last run's port to come free")
            time.sleep(PORT_RETRY_SECONDS)

    def _attempt(
        self, name: str, environment: Mapping[str, str], on_settled: Hook | None, label: str
    ) -> Outcome:
        job, interrupts = self._job, self._interrupts
        doubts_ready = is_ready_too_soon(job, name, interrupts)
        interrupts.check()
        with ExitStack() as stack:
            stdin = stack.enter_context(self._stdin.replay())
            log = stack.enter_context(Capture())
            checked = stack.enter_context(Capture()) if job.checks_output else None
            supervisor = stack.enter_context(Supervisor(interrupts))
            streams = Streams(stdin, self._stdout(log, checked), log.descriptor)
            tree = supervisor.start(job.command, environment, streams)
            watch = Watch(tree, environment, supervisor, interrupts, label)
            if job.service is None:
                outcome = _follow_batch(watch, on_settled)
            else:
                outcome = _ServiceRun(job, name, watch).follow(
                    job.service, doubts_ready, checked, on_settled
                )
                interrupts.check()  # The stop was hurried, so its ending means nothing.
            outcome.output_digest = checked.digest() if checked else None
            outcome.shim_messages = preload.shim_messages(log.head())
            outcome.last_words = log.tail()
            return outcome

    def _stdout(self, log: Capture, checked: Capture | None) -> int:
        service = self._job.service
        if checked and not (service and service.load):
            return checked.descriptor
        # Many servers say on stdout why they cannot start.
        return log.descriptor if service else subprocess.DEVNULL


def _found_port_taken(outcome: Outcome) -> bool:
    """Closed connections can keep a port from the next server for a minute."""
    complaint = os.strerror(errno.EADDRINUSE).lower()
    return outcome.has_exited_early and complaint in "\n".join(outcome.last_words).lower()


def _follow_batch(watch: Watch, hook: Hook | None) -> Outcome:
    """Lasts until the command's last process has ended."""
    tree = watch.tree
    hook_due, command_seen, has_told = HOOK_SECONDS, 0.0, False
    while tree.members:
        watch.step("running")
        now = watch.seconds
        if hook and tree.members and now > hook_due:
            hook(watch.pids)
            hook_due = watch.seconds + max(
                HOOK_SECONDS, (watch.seconds - now) * PAUSE_PER_HOOK_TIME
            )
        if not tree.command_has_ended:
            command_seen = now
        elif now > command_seen + STRAGGLER_NOTICE_SECONDS and not has_told:
            has_told = True
            console.say(
                "the command has ended; waiting for the processes that it left running "
                "(a service needs --load or --duration)"
            )
    status = -tree.crash if tree.crash and tree.status >= 0 else tree.status
    run = _run(watch, status, watch.seconds, tree.largest_rss, [])
    if run.settled_bytes is not None:
        run = replace(run, held_still=watch.series.has_held_still(run.settled_bytes))
    return _outcome(watch, run, ending(status) if status < 0 else None)


class _ServiceRun:
    def __init__(self, job: Job, name: str, watch: Watch) -> None:
        self._job = job
        self._name = name
        self._watch = watch

    def follow(
        self, service: Service, doubts_ready: bool, checked: Capture | None, hook: Hook | None
    ) -> Outcome:
        watch, tree = self._watch, self._watch.tree
        error = None
        with Capture() as helper_log, closing(Workers()) as workers:
            driver = Driver(self._job, self._name, watch, workers, helper_log)
            try:
                driver.drive(service, doubts_ready, checked)
            except ServiceError as caught:
                error = caught
            # What the service needs for its shutdown, such as to save its data, does not count.
            seconds, largest_rss = watch.seconds, tree.largest_rss
            if hook and error is None:
                hook(watch.pids)
            watch.show("stopping")
            try:
                driver.dismiss_idle_load(service)
            except ServiceError as caught:
                error = error or caught
            watch.supervisor.stop(tree, self._job.stop_timeout)

        for phase in driver.phases:
            if phase.name == "load" and service.load:
                seconds = phase.end_seconds - phase.start_seconds
        failure = str(error) if error else _stop_failure(tree.status, tree.crash or workers.crash)
        run = _run(watch, tree.status, seconds, largest_rss, driver.phases)
        outcome = _outcome(watch, replace(run, load_figures=driver.load_figures), failure)
        outcome.warnings += driver.warnings
        if error:
            outcome.helper_last_words = error.helper_output
            outcome.has_exited_early = isinstance(error, EarlyExitError)
        else:
            outcome.warnings += self._warnings(service, driver.processes_under_load)
        return outcome

    def _warnings(self, service: Service, processes_under_load: int) -> Iterator[str]:
        if self._watch.tree.had_to_be_killed:
            yield (
                f"The service had not stopped {self._job.stop_timeout:g} s after SIGTERM, "
                "and was killed."
            )
        ended = processes_under_load - len(self._watch.pids)
        if service.load and not service.idle_after and ended >= CONNECTION_PROCESSES:
            yield (
                "Several of the service's processes ended with the load, so settled RSS leaves "
                "them out. If your clients keep their connections, measure that with --idle-after."
            )


def _stop_failure(status: int, crash: int | None) -> str | None:
    if status < 0 and -status not in (signal.SIGTERM, signal.SIGKILL):
        return f"{ending(status)} while stopping"
    return f"had a process that {ending(-crash)} while stopping" if crash else None


def _run(watch: Watch, status: int, seconds: float, largest_rss: int, phases: list[Phase]) -> Run:
    memory = None if watch.tree.has_hidden_memory else watch.series.summary(largest_rss)
    peak, mean, settled = memory or (None, None, None)
    counts = watch.tree.usage.total()
    return Run(
        status=status,
        peak_bytes=peak,
        mean_bytes=mean,
        settled_bytes=settled,
        cpu_seconds=round(counts.cpu_seconds, 6),
        wall_seconds=round(seconds, 6),
        phases=phases,
        samples=thin(watch.series.samples),
        system_seconds=round(counts.system_seconds, 6),
        # No program starts without a fault, so a kernel that reports none does not count them.
        page_faults=counts.page_faults or None,
    )


def _outcome(watch: Watch, run: Run, failure: str | None) -> Outcome:
    outcome = Outcome(run, watch.census, failure, watch.tree.had_to_be_killed, len(watch.pids))
    outcome.warnings += _gaps(watch.tree)
    return outcome


def _gaps(tree: ProcessTree) -> Iterator[str]:
    """What the kernel did not tell."""
    if tree.has_hidden_memory:
        yield "This kernel hides the memory of a process whose main thread has exited."
    elif tree.lacks_pss:
        yield "This kernel gives no PSS, so a page that processes share counts once for each."
    if tree.usage.is_partial():
        yield (
            "Some processes ended without being waited for, as when SIGCHLD is ignored. Their CPU "
            "time and page faults count only up to their last sample."
        )
