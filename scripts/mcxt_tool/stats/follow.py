"""Carries out --watch and --prometheus."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

from .. import console, procfs
from ..errors import SIGNAL_STATUS_BASE, CommandError
from . import screen
from .monitor import Monitor, Status
from .outputs import STDOUT, write_output
from .prometheus import as_prometheus, odometer_in
from .sources import is_pid

DEFAULT_INTERVAL = 2

Show = Callable[[Status, Status | None], None]  # a reading, and the one before it


def monitor_source(options: argparse.Namespace) -> None:
    monitor = Monitor(options.source, options.children, not options.totals, options.debug_dir)
    interval = options.interval or DEFAULT_INTERVAL
    if options.prometheus is None:
        show = partial(screen.show, top=options.top or None)
        _follow(monitor, interval, show, redraws=screen.is_in_place())
        return
    if options.prometheus != STDOUT:
        monitor.odometer = odometer_in(options.prometheus)
    publish = partial(_publish, options.prometheus, options.top)
    if options.watch:
        _follow(monitor, interval, publish, redraws=False)
        # Otherwise the last figures would be scraped for ever, and could keep an alert firing.
        publish(monitor.after_the_end(), None)
    else:
        publish(monitor.read_once(), None)
    console.progress("")


def _publish(path: str, top: int, status: Status, before: Status | None) -> None:
    write_output(path, as_prometheus(status, top))
    for reason in status.left_out:
        if before is None or reason not in before.left_out:
            console.say(f"left out: {reason}")


def _follow(monitor: Monitor, interval: float, show: Show, redraws: bool) -> None:
    """Returns when the process has ended.  A folder is followed for ever."""
    # The first process of a container gets no signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNAL_STATUS_BASE + number))
    resizes = [signal.SIGWINCH] if redraws else []
    signal.pthread_sigmask(signal.SIG_BLOCK, resizes)

    def pause() -> None:
        end = time.monotonic() + interval
        while signal.sigtimedwait(resizes, max(end - time.monotonic(), 0)) and status:
            show(status, before)

    before = None
    status: Status | None = monitor.read_again()
    while status is not None:
        show(status, before)
        before, status = status, _next(monitor, pause)
    console.say(f"process {monitor.source} has ended")


def _next(monitor: Monitor, pause: Callable[[], None]) -> Status | None:
    """None once the process has ended.  It may fail once, since an exec has no file for a while."""
    for is_last_try in (False, True):
        pause()
        try:
            return monitor.read_again()
        except CommandError:
            if is_pid(monitor.source) and not procfs.address_space(int(monitor.source)):
                break
            if is_last_try:
                raise
    return None
