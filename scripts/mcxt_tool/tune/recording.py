"""Runs the job with MCXT_RECORD, and finds what each program left."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..compare.measure import Outcome, Runner
from ..drop_box import drop_box
from ..errors import CommandError
from ..stats.ledger import Ledger, read_ledger

# A recording takes up to 12 MiB, and a script may start thousands of processes.
ENDED_KEPT = 8
TIDY_SECONDS = 0.25
# A batch job may spend its last moments freeing everything, which no placement can be judged by.
TEARDOWN_SECONDS = 0.25
TEARDOWN_SHARE = 0.1


@dataclass(frozen=True)
class Recording:
    path: Path
    ledger: Ledger


@dataclass(frozen=True)
class RecordedRun:
    outcome: Outcome
    recordings: list[Recording]
    settled_at: float  # by time.monotonic()


@contextmanager
def record(
    runner: Runner, environment: Mapping[str, str], is_service: bool
) -> Iterator[RecordedRun]:
    """The recordings last until the context ends."""
    with drop_box("mcxt-tune-") as name:
        folder = Path(name)
        moments: list[float] = []
        with _kept_tidy(folder):
            outcome = runner.run(
                "recording",
                {**environment, "MCXT_RECORD": str(folder)},
                lambda _: moments.append(time.monotonic()),
                "Recording",
            )
        teardown = min(TEARDOWN_SECONDS, TEARDOWN_SHARE * outcome.run.wall_seconds)
        settled_at = moments[-1] if is_service and moments else time.monotonic() - teardown
        yield RecordedRun(outcome, list(_recordings(folder)), settled_at)


def _recordings(folder: Path) -> Iterator[Recording]:
    for path in sorted(folder.glob("*.recording"), key=_disk_bytes, reverse=True):
        if ledger := _ledger_of(path):
            with suppress(OSError, CommandError), ledger.open("rb") as file:
                yield Recording(path, read_ledger(file, path.name))


def _ledger_of(recording: Path) -> Path | None:
    """
    Files are named mcxt-PID-TAG, and the two of a process mostly have the same tag.

    One that dropped root before an exec has a second ledger, since it could not remove the first.
    The newest is the current one, but a recording that root made goes with root's.  Without /proc
    every file gets another tag.
    """

    def likelihood(ledger: Path) -> tuple[bool, bool, int]:
        status = ledger.stat()
        is_same_user = status.st_uid == recording.stat().st_uid
        return is_same_user, ledger.stem == recording.stem, status.st_mtime_ns

    with suppress(OSError):
        ledgers = recording.parent.glob(f"mcxt-{_pid_of(recording)}-*.live")
        return max(ledgers, key=likelihood, default=None)
    return None


def _pid_of(path: Path) -> str:
    return path.name.split("-")[1]


@contextmanager
def _kept_tidy(folder: Path) -> Iterator[None]:
    is_over = threading.Event()

    def tidy_until_over() -> None:
        while not is_over.wait(TIDY_SECONDS):
            drop_smaller_ended(folder)

    thread = threading.Thread(target=tidy_until_over)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def drop_smaller_ended(folder: Path) -> None:
    """A running process's files are left alone."""
    ended = [path for path in folder.glob("mcxt-*") if not Path("/proc", _pid_of(path)).exists()]
    recordings = sorted((p for p in ended if p.suffix == ".recording"), key=_disk_bytes)
    kept: dict[Path, Path] = {}
    while recordings and len(kept) < ENDED_KEPT:
        largest = recordings.pop()
        # An exec can leave a recording without its ledger, and a kill a ledger by itself.
        if ledger := _ledger_of(largest):
            kept[largest] = ledger
    for path in set(ended).difference(kept, kept.values()):
        with suppress(OSError):
            path.unlink()


def _disk_bytes(path: Path) -> int:
    try:
        return path.stat().st_blocks * 512
    except OSError:
        return 0
