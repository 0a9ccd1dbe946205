"""Takes a service through its phases: the wait until it is ready, the load, and the rest after."""

from __future__ import annotations

import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..comparison import Phase, Service
from .capture import Capture
from .interrupts import Interrupts
from .job import Job
from .load_output import FigureError, LoadOutput
from .process_tree import HELPER_VARIABLE, HURRIED_STOP_SECONDS, ProcessTree, Streams, Supervisor
from .series import SETTLED_SAMPLES
from .watch import SAMPLE_SECONDS, Watch
from .workers import Workers

READY_RETRY_SECONDS = 0.05
# A --ready that blocks until the server is up gets this long to show that it does.
EARLY_PROBE_SECONDS = 0.3
# The time for a server to find that its port is taken, before the load goes to whoever has it.
DOUBTFUL_READY_SECONDS = 1.0
# For a load that the service's death has ended, before that death is to be seen.
DYING_SECONDS = 0.2
# Where processes come and go all the time, a steady sample may never come.
SETTLED_SAMPLES_PATIENCE_SECONDS = 5.0

DOING = {"ready": "starting", "load": "under load", "settle": "settling"}


class ServiceError(Exception):
    """Its text completes a sentence that starts with the contender's name."""

    def __init__(self, text: str, helper_output: list[str] | None = None) -> None:
        super().__init__(text)
        self.helper_output = helper_output or []


class EarlyExitError(ServiceError):
    """The service gave up in its first phase, as one does that cannot have its port."""


def ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"


def is_ready_too_soon(job: Job, name: str, interrupts: Interrupts) -> bool:
    """Whether --ready succeeds with no server started, as when another has the port."""
    if job.service is None or job.service.ready is None:
        return False
    with Supervisor(interrupts) as supervisor:
        nowhere = Streams(subprocess.DEVNULL, subprocess.DEVNULL, subprocess.DEVNULL)
        probe = _start_helper(supervisor, job, name, job.service.ready, nowhere)
        deadline = time.monotonic() + EARLY_PROBE_SECONDS
        while not probe.command_has_ended and time.monotonic() < deadline:
            time.sleep(SAMPLE_SECONDS)
            supervisor.refresh()
        return probe.command_has_ended and probe.status == 0


def _start_helper(
    supervisor: Supervisor, job: Job, name: str, line: str, streams: Streams
) -> ProcessTree:
    environment = {**job.environment, HELPER_VARIABLE: name}
    return supervisor.start(["/bin/sh", "-c", line], environment, streams)


class Driver:
    """Each method raises ServiceError as soon as the service, or its helper, has failed."""

    def __init__(self, job: Job, name: str, watch: Watch, workers: Workers, log: Capture) -> None:
        self.phases: list[Phase] = []
        self.warnings: list[str] = []
        self.load_figures: dict[str, float] = {}
        self.processes_under_load = 0  # the most at one time
        self._job = job
        self._name = name
        self._watch = watch
        self._workers = workers
        self._log = log  # of the helpers
        self._phase = "ready"
        self._output = LoadOutput([])
        self._idle_load: ProcessTree | None = None

    def drive(self, service: Service, doubts_ready: bool, load_stdout: Capture | None) -> None:
        """Returns at the settled moment, with an idle load still connected."""
        if service.ready:
            with self._in_phase("ready"):
                self._await_ready(service.ready, doubts_ready)
        if service.load:
            with self._in_phase("load"):
                self._load(service.load, service.idle_after, load_stdout or self._log)
            if not self._idle_load:
                self._read_figures(service)
        elif service.duration_seconds:
            with self._in_phase("load"):
                self._wait(service.duration_seconds)
        with self._in_phase("settle"):
            self._settle(service.settle_seconds)

    def dismiss_idle_load(self, service: Service) -> None:
        """Comes before the service's stop, which may wait for its clients to leave."""
        if self._idle_load:
            self._stop_helper(self._idle_load)
            self._read_figures(service)

    @contextmanager
    def _in_phase(self, name: str) -> Iterator[None]:
        self._phase, start = name, self._watch.seconds
        try:
            yield
        finally:
            self.phases.append(Phase(name, round(start, 6), round(self._watch.seconds, 6)))

    def _await_ready(self, line: str, is_doubted: bool) -> None:
        if is_doubted:
            self.warnings.append(
                "--ready succeeds before the service is started: another server may be answering, "
                "or an earlier run may have left a file behind."
            )
            self._wait(DOUBTFUL_READY_SECONDS)
        deadline = self._watch.seconds + self._job.ready_timeout
        last_output: list[str] = []
        while (status := self._probe(line, deadline)) != 0:
            last_output = self._log.tail() or last_output
            if status is None or self._watch.seconds > deadline:
                timeout = f"{self._job.ready_timeout:g} s (--ready-timeout)"
                raise ServiceError(f"was not ready after {timeout}", last_output)
            self._wait(READY_RETRY_SECONDS)

    def _probe(self, line: str, deadline: float) -> int | None:
        """Its exit status, or None if it ran out of time."""
        helper = self._start(line, self._log)
        has_ended = self._wait_until(lambda: helper.command_has_ended, deadline)
        status = helper.status if has_ended else None
        self._stop_helper(helper)
        return status

    def _load(self, line: str, idle_after: str | None, stdout: Capture) -> None:
        deadline = self._watch.seconds + self._job.load_timeout
        helper = self._start(line, stdout)
        self._output = LoadOutput([self._log, stdout])

        def is_over() -> bool:
            if idle_after is None:
                return helper.command_has_ended
            if self._output.has_printed(idle_after):
                self._idle_load = helper
            # The line may come from a client that the load's shell has left running.
            return bool(self._idle_load or helper.status or not helper.members)

        is_in_time = self._wait_until(is_over, deadline)
        if self._idle_load:
            return
        status, has_left_processes = helper.status, bool(helper.members)
        self._stop_helper(helper)
        if not is_in_time:
            timeout = f"{self._job.load_timeout:g} s (--load-timeout)"
            missed = f"seen its load print {idle_after!r}" if idle_after else "finished its load"
            raise ServiceError(f"had not {missed} after {timeout}", self._log.tail())
        if status != 0:
            advice = "" if self.phases else "; without --ready it starts at once"
            raise self._load_failure(f"{ending(status)}{advice}")
        if idle_after:
            raise self._load_failure(f"ended without printing {idle_after!r} (--idle-after)")
        if has_left_processes:
            self.warnings.append(
                "--load left processes running, which were stopped: end it with `wait`, "
                "or keep them connected with --idle-after."
            )

    def _load_failure(self, text: str) -> ServiceError:
        """Raises the service's own failure instead, if that is what ended the load."""
        self._wait(DYING_SECONDS)
        return ServiceError(f"had a load that {text}", self._log.tail())

    def _read_figures(self, service: Service) -> None:
        try:
            for name, pattern in service.figure_patterns.items():
                self.load_figures[name] = self._output.figure(name, pattern)
        except FigureError as error:
            raise ServiceError(f"had a load that {error}", self._log.tail()) from error

    def _settle(self, seconds: float) -> None:
        series, load = self._watch.series, self._idle_load

        def has_load_left() -> bool:
            return load is not None and (load.status != 0 or not load.members)

        self._wait_until(has_load_left, self._watch.seconds + seconds)
        wanted = series.count + SETTLED_SAMPLES
        deadline = self._watch.seconds + SETTLED_SAMPLES_PATIENCE_SECONDS
        self._wait_until(lambda: series.count >= wanted, deadline)
        if load and has_load_left():
            raise self._load_failure(
                f"{ending(load.status)} before the service had settled: "
                "with --idle-after it must stay until it is stopped"
            )

    def _start(self, line: str, stdout: Capture) -> ProcessTree:
        self._log.clear()
        streams = Streams(subprocess.DEVNULL, stdout.descriptor, self._log.descriptor)
        return _start_helper(self._watch.supervisor, self._job, self._name, line, streams)

    def _stop_helper(self, helper: ProcessTree) -> None:
        self._watch.supervisor.stop(helper, min(self._job.stop_timeout, HURRIED_STOP_SECONDS))

    def _wait(self, seconds: float) -> None:
        self._wait_until(lambda: False, self._watch.seconds + seconds)

    def _wait_until(self, condition: Callable[[], bool], deadline: float) -> bool:
        """Whether it came about in time."""
        while not condition():
            if self._watch.seconds >= deadline:
                return False
            self._step(condition)
        return True

    def _step(self, is_over: Callable[[], bool]) -> None:
        doing, tree = DOING[self._phase], self._watch.tree
        self._watch.step(doing, is_over)
        self._workers.observe(tree.members)
        if self._phase == "load":
            self.processes_under_load = max(self.processes_under_load, len(self._watch.pids))
        if self._workers.crash and tree.status == 0:
            self._watch.step(doing)  # It may be the main process, which died after that step.
        error = EarlyExitError if tree.status >= 0 and not self.phases else ServiceError
        if tree.status != 0:
            raise error(f"{ending(tree.status)} while {doing}")
        if crash := tree.crash or self._workers.crash:
            raise ServiceError(f"had a process that {ending(-crash)} while {doing}")
        if not tree.members:
            raise error(f"ended by itself while {doing}")
