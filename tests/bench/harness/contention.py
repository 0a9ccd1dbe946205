"""Counts of the shim's locks and atomic writes: what would contend, given enough cores."""

import json
from functools import partial
from pathlib import Path

from . import subjects
from .contenders import SHIM_NAME, Contender
from .process import BENCH, TIMEOUT_S, BenchError, Record, built, output_of, run_to_end

COUNTED_CALLS = ("malloc", "calloc", "realloc", "posix_memalign", "free")
SPOTS = ("hottest_line", "hottest_static_lock")


def counting_shim() -> Contender:
    return Contender(SHIM_NAME, output_of(BENCH / "tools/build-counting-shim").rstrip("\n"))


def counting_patterns() -> str:
    """libstdc++ is linked statically, so that the calls inside new and delete are wrapped too."""
    wraps = [f"-Wl,--wrap={name}" for name in COUNTED_CALLS]
    counter = str(BENCH / "tools/count_calls.c")
    return built("patterns", *subjects.PATTERN_FLAGS, counter, *wraps, "-l:libstdc++.a")


def variable_at(library: str, offset: int) -> str | None:
    for line in output_of("nm", "--defined-only", "--print-size", library).splitlines():
        match line.split():
            case [start, size, _, name] if 0 <= offset - int(start, 16) < int(size, 16):
                return name
    return None


def function_at(library: str, return_offset: int) -> str:
    """The innermost inlined function that is not the lock's own, which every lock would share."""
    lines = output_of("addr2line", "-fie", library, hex(return_offset - 1)).splitlines()
    frames = list(zip(lines[::2], lines[1::2], strict=True))
    name, place = next((frame for frame in frames if "base/lock." not in frame[1]), frames[0])
    return f"{name}() in {Path(place).name.partition(':')[0]}"


def name_of(spot: Record, library: str) -> str:
    variable = variable_at(library, spot["data"]) if spot["data"] else None
    return variable or function_at(library, spot["code"])


def count(command: list[str], contender: Contender) -> Record:
    """The pattern and each of the two counters print a line."""
    output = run_to_end(command, contender.environment("LD_PRELOAD"), TIMEOUT_S) or b""
    record = {key: value for line in output.splitlines() for key, value in json.loads(line).items()}
    if "locks" not in record:
        raise BenchError(f"{contender.library} counted nothing")
    for key in record.keys() & SPOTS:
        record[key]["name"] = name_of(record[key], contender.library)
    return record


def patterns(thread_counts: list[int]) -> subjects.Subjects:
    program = counting_patterns()
    return {
        f"{name}-{threads}": partial(count, [program, name, str(threads)])
        for name in subjects.list_patterns()
        for threads in thread_counts
    }
