"""Runs subjects under contenders, interleaved, so that a noisy minute falls on all alike."""

import sys
from pathlib import Path

from .contenders import FLOOR, GLIBC, Contender
from .process import BenchError
from .results import Results
from .subjects import Subject, Subjects


def run_round(results: Results, name: str, subject: Subject, contenders: list[Contender]) -> None:
    """A run that fails, or whose output differs from the first contender's, gives no figure."""
    for contender in contenders:
        try:
            record = subject(contender)
            if record is None:
                if contender is FLOOR:
                    continue
                return
            done = results.runs.setdefault(name, {})
            first, earlier = next(iter(done.items()), (contender.name, [record]))
            if record.get("checksum") != earlier[0].get("checksum"):
                raise BenchError(f"output differs from that under {first}")
            done.setdefault(contender.name, []).append(record)
        except BenchError as error:
            results.failures.append(f"{name} under {contender.name}: {error}")
            if contender is GLIBC:
                return


def run_rounds(
    results: Results, subjects: Subjects, contenders: list[Contender], runs: int, file: Path | None
) -> None:
    """Saves as it goes, so that an interrupted run keeps what it has.

    The order turns with each round, since what ran just before changes the cost of a page fault.
    """
    for turn in range(runs):
        playing = [contender for contender in contenders if contender is not FLOOR or turn == 0]
        first = turn * len(playing) // runs
        playing = playing[first:] + playing[:first]
        for name, subject in subjects.items():
            print(f"[{turn + 1}/{runs}] {name}", file=sys.stderr)
            run_round(results, name, subject, playing)
            if file:
                results.save(file)
