"""Takes the readings of running processes that --watch and --prometheus show."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..console import printable
from .analysis import analyse
from .model import Analysis, SiteRow
from .odometer import Odometer
from .snapshot import Detail
from .sources import Reading, is_pid, read_live

# Sites take far longer to read than totals, so they are read again only after this many times as
# long as they last took.
SITES_REST_FACTOR = 20
NAME_CHARACTERS = 60
# From a C++ function's parameters on.  Other brackets can come before them.
PARAMETERS = re.compile(r"(?<!operator)(?<!\{lambda)\((?!anonymous namespace\)).*")


@dataclass(frozen=True)
class Status:
    source: str  # the folder's path, or the process's program
    time: float  # on the monotonic clock
    analysis: Analysis  # of the running processes, and with only the sites that pin
    sites_time: float | None  # None where sites are not wanted
    odometer: Odometer
    dead: int
    left_out: Sequence[str]


class Monitor:
    def __init__(
        self, source: str, with_children: bool, with_sites: bool, debug_dirs: Sequence[str]
    ) -> None:
        self.source = source
        self.odometer = Odometer()
        self._source_name = os.path.abspath(source)
        self._with_children = with_children
        self._with_sites = with_sites
        self._debug_dirs = debug_dirs
        self._sites: tuple[SiteRow, ...] = ()
        self._sites_time: float | None = None
        self._sites_due = 0.0

    def read_once(self) -> Status:
        return self._status(*self._read(self._with_sites))

    def read_again(self) -> Status:
        """The parts always come from the totals, so that their rates compare like with like."""
        if self._with_sites and time.monotonic() >= self._sites_due:
            self._read(with_sites=True)
        return self._status(*self._read(with_sites=False))

    def after_the_end(self) -> Status:
        return self._status(Reading(), analyse([]))

    def _read(self, with_sites: bool) -> tuple[Reading, Analysis]:
        started = time.monotonic()
        detail = Detail.SITES if with_sites else Detail.TOTALS
        reading = read_live(self.source, self._with_children, detail)
        analysis = analyse(list(reading.counted.values()), self._debug_dirs)
        if with_sites:
            self._sites = tuple(site for site in analysis.sites if site.id and site.pinned_bytes)
            self._sites_time = now = time.monotonic()
            self._sites_due = now + (now - started) * SITES_REST_FACTOR
        return reading, analysis

    def _status(self, reading: Reading, analysis: Analysis) -> Status:
        # The same folder may be given by another path next time.
        running = {os.path.basename(name): each for name, each in reading.counted.items()}
        unread = list(map(os.path.basename, reading.left_out))
        self.odometer = self.odometer.advanced(running, unread)
        if is_pid(self.source) and analysis.processes:
            self._source_name = analysis.processes[0].program
        return Status(
            self._source_name,
            time.monotonic(),
            replace(analysis, sites=self._sites if running else ()),
            self._sites_time,
            self.odometer,
            len(reading.dead),
            list(reading.left_out.values()),
        )


def stack_text(site: SiteRow) -> str:
    """A site in one line.  Its innermost function alone is often a wrapper that all sites have."""
    names = [frame.name for frame in site.frames if not frame.is_inlined] or [site.name]
    return " < ".join(printable(PARAMETERS.sub("", name))[:NAME_CHARACTERS] for name in names)
