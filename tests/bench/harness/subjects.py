"""What is measured. A subject takes a contender and returns one record, or None to skip."""

import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import tuning
from .contenders import Contender
from .process import TIMEOUT_S, WORKLOADS, BenchError, Record, built, read_record

Subject = Callable[[Contender], Record | None]
Subjects = dict[str, Subject]

PATTERN_FLAGS = ("-fno-builtin", "-pthread")
REPEATING_SETS = ("bursts", "groups")  # they follow workloads/load.py
SCALING_FACTOR = 10
SLOWEST_OBJECTS_PER_S = 200_000  # only to set a timeout


def patterns_program() -> str:
    return built("patterns", *PATTERN_FLAGS, "-lstdc++")


def list_patterns() -> dict[str, list[str]]:
    """Each pattern, with the numbers of threads that it is timed at."""
    listing = subprocess.check_output([patterns_program()], text=True)
    return {name: counts for name, *counts in map(str.split, listing.splitlines())}


def speed_patterns() -> Subjects:
    """A pattern that is timed at several numbers of threads has the number in its name."""
    program = patterns_program()

    def run(name: str, threads: str, contender: Contender) -> Record | None:
        return read_record([program, name, threads], contender.environment("LD_PRELOAD"))

    return {
        f"{name}-{threads}" if len(counts) > 1 else name: partial(run, name, threads)
        for name, counts in list_patterns().items()
        for threads in counts
    }


def heaps(command: list[str], sizes: list[int]) -> Subjects:
    """Each is named by its number of objects, which is the command's last argument."""

    def run(objects: int, contender: Contender) -> Record | None:
        timeout_s = TIMEOUT_S + objects / SLOWEST_OBJECTS_PER_S
        env = contender.environment("LD_PRELOAD")
        return read_record([*command, str(objects)], env, timeout_s)

    return {str(objects): partial(run, objects) for objects in sizes}


def growing_heaps(mode: str, sizes: list[int]) -> Subjects:
    """tools/growth.c describes the modes."""
    return heaps([built("growth", "-fno-builtin"), mode], sizes)


def chased_heap(objects: int) -> Subjects:
    return heaps([built("chase", "-fno-builtin")], [objects])


def start_up() -> Subjects:
    command = [built("startup"), "/bin/true"]
    return {"true": lambda contender: read_record(command, contender.environment())}


def workloads(duration_s: int = 0) -> Subjects:
    """Each is named SET/NAME. With `duration_s`, only those that can go on for that long."""

    def run(script: Path, contender: Contender) -> Record | None:
        env = {**contender.environment(), "DURATION": str(duration_s or "")}
        rules = contender.rules_dir and tuning.rules_file(contender.rules_dir, script.parent.name)
        if rules and rules.exists():
            env["MCXT_RULES_FILE"] = str(rules)
        record = read_record([str(script)], env, TIMEOUT_S + 2 * duration_s)
        if record and rules:
            record["rules"] = tuning.count_rules(rules)
        return record

    return {
        str(script.parent.relative_to(WORKLOADS)): partial(run, script)
        for script in sorted(WORKLOADS.glob("*/*/run"))
        if not duration_s or script.parent.parent.name in REPEATING_SETS
    }


def services() -> Subjects:
    """The workloads that settle. The comment that heads `run` marks the others."""
    return {
        name: subject
        for name, subject in workloads().items()
        if "\n# Batch:" not in (WORKLOADS / name / "run").read_text()
    }


def repeating() -> Subjects:
    return {name: run for name, run in workloads().items() if name.startswith(REPEATING_SETS)}


def aliases(name: str) -> list[str]:
    return [name, *name.split("/"), re.sub(r"-\d+$", "", name)]


def select(names: list[str], wanted: list[str]) -> list[str]:
    """Pick by SET/NAME, SET, NAME, or NAME without its threads. Wanting nothing picks all."""
    chosen = []
    for word in wanted:
        matches = [name for name in names if word in aliases(name)]
        if not matches:
            raise BenchError(f"nothing is called {word!r}; there are: {', '.join(names)}")
        chosen += matches
    return list(dict.fromkeys(chosen)) or names
