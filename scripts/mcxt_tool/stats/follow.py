"""Repeats a reading, for --watch."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable

from .. import console, procfs
from ..errors import SIGNAL_STATUS_BASE, CommandError
from .monitor import Monitor, Status
from .sources import is_pid

Show = Callable[[Status, Status | None], None]


def follow(monitor: Monitor, interval: float, show: Show) -> None:
    """Shows each reading beside the one before.  A folder is followed for ever."""
    # The first process of a container gets no signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNAL_STATUS_BASE + number))
    before = None
    status: Status | None = monitor.read_again()
    while status is not None:
        show(status, before)
        before, status = status, _next(monitor, interval)
    console.say(f"process {monitor.source} has ended")


def _next(monitor: Monitor, interval: float) -> Status | None:
    """None once the process has ended.  It may fail once, since an exec has no file for a while."""
    for is_last_try in (False, True):
        time.sleep(interval)
        try:
            return monitor.read_again()
        except CommandError:
            if is_pid(monitor.source) and not procfs.address_space(int(monitor.source)):
                break
            if is_last_try:
                raise
    return None
