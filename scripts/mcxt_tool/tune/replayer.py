"""Talks to mcxt-replay, which runs a recording through the shim's own contexts."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ..errors import CommandError
from ..preload import POLICIES

TOOL_NAME = "mcxt-replay"
# Enough for thousands of surviving groups, and few enough for some twenty replays a second.
MOST_OBJECTS = 300_000


class Lifetime(IntEnum):
    """As preload/learn/lifetimes.h numbers and explains them."""

    UNKNOWN = 0
    BRIEF = 1
    BURST = 2
    ALONE = 3
    GROUPED = 4
    LASTING = 5


class Cell(NamedTuple):
    """One site's objects within one doubling of size.  Bytes are scaled up to the program's."""

    number: int
    site: int
    min_size: int
    max_size: int
    sampled: int  # objects
    born: float
    at_top: float  # live when the most was
    survived: float  # of those, still live after the drop
    at_end: float  # all that is live then
    seconds: float  # that those which died had lived
    lifetime: Lifetime

    @property
    def survival(self) -> float:
        return self.survived / max(self.at_top, 1)


class Pinned(NamedTuple):
    peak: float
    mean: float
    settled: float


class UnreadableRecordingError(CommandError):
    """As one is whose process was killed just as it began to record."""


class Replayer:
    def __init__(self, process: subprocess.Popen[str], settled_at: float) -> None:
        self._process = process
        try:
            ((cells, objects, start, last, self.scale),) = self._answer()
        except CommandError as error:
            raise UnreadableRecordingError(str(error)) from error
        self.cell_count, self.object_count = int(cells), int(objects)
        self.settled_time = max(round(settled_at * 1000 - start), 0)
        self.last_time = int(last)
        self.worst_time = 0  # of the latest replay: when the most was pinned in vain

    def cells(self, time: int) -> list[Cell]:
        return [self._cell(number, row) for number, row in enumerate(self._ask("cells", time))]

    def replay(self, policies: Sequence[str], arena_of_cell: Iterable[int]) -> Pinned:
        numbers = [POLICIES.index(policy) for policy in policies]
        ((peak, mean, settled, worst),) = self._ask(
            "replay", self.settled_time, len(numbers), *numbers, *arena_of_cell
        )
        self.worst_time = int(worst)
        return Pinned(peak * self.scale, mean * self.scale, settled * self.scale)

    def _cell(self, number: int, row: Sequence[float]) -> Cell:
        site, least, most, count = map(int, row[:4])
        born, at_top, survived, at_end = (amount * self.scale for amount in row[4:8])
        seconds, lifetime = row[8] / 1000, Lifetime(int(row[9]))
        return Cell(
            number, site, least, most, count, born, at_top, survived, at_end, seconds, lifetime
        )

    def _ask(self, request: str, *numbers: int) -> list[list[float]]:
        with suppress(BrokenPipeError):  # The answer will say why.
            print(request, *numbers, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> list[list[float]]:
        rows: list[list[float]] = []
        for line in self._process.stdout or ():
            if line == "\n":
                return rows
            rows.append([float(word) for word in line.split()])
        cause = self._process.stderr.read().strip() if self._process.stderr else ""
        raise CommandError(f"the replay failed: {cause or f'status {self._process.wait()}'}")


def find_tool(shim: str) -> str:
    """It lies beside the shim, so that it has the same contexts."""
    folder = Path(shim).parent
    for path in (folder / TOOL_NAME, folder / "mcxt" / TOOL_NAME, folder.parent / TOOL_NAME):
        if os.access(path, os.X_OK):
            return str(path)
    raise CommandError(f"there is no {TOOL_NAME} beside {shim}: it is built and installed with it")


@contextmanager
def replaying(tool: str, recording: Path, settled_at: float) -> Iterator[Replayer]:
    process = subprocess.Popen(
        [tool, recording, str(MOST_OBJECTS)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,  # Ctrl-C is ours to handle.
    )
    try:
        yield Replayer(process, settled_at)
    finally:
        process.kill()
        process.communicate()
