"""What is measured. A subject takes a contender and returns one record, or None to skip."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .contenders import Contender
from .process import BENCH, TIMEOUT_S, BenchError, Record, built, read_record

Subject = Callable[[Contender], Record | None]
Subjects = dict[str, Subject]


def speed_patterns() -> Subjects:
    program = built("patterns", "-fno-builtin", "-pthread")
    names = subprocess.run([program], capture_output=True, text=True, check=True).stdout.split()

    def run(name: str, contender: Contender) -> Record | None:
        return read_record([program, name], contender.environment("LD_PRELOAD"))

    return {name: partial(run, name) for name in names}


def start_up() -> Subjects:
    command = [built("startup"), "/bin/true"]
    return {"true": lambda contender: read_record(command, contender.environment())}


def workloads(duration_s: int = 0) -> Subjects:
    """Each is named SET/NAME. Those of the set `bursts` go on for `duration_s`, if given."""

    def run(script: Path, contender: Contender) -> Record | None:
        env = {**contender.environment(), "DURATION": str(duration_s or "")}
        return read_record([str(script)], env, TIMEOUT_S + 2 * duration_s)

    folder = BENCH / "workloads"
    return {
        str(script.parent.relative_to(folder)): partial(run, script)
        for script in sorted(folder.glob("bursts/*/run" if duration_s else "*/*/run"))
    }


def select(names: list[str], wanted: list[str]) -> list[str]:
    """Pick by SET/NAME, SET or NAME, in the order wanted. Wanting nothing picks everything."""
    chosen = []
    for word in wanted:
        matches = [name for name in names if word in (name, *name.split("/"))]
        if not matches:
            raise BenchError(f"nothing is called {word!r}; there are: {', '.join(names)}")
        chosen += matches
    return list(dict.fromkeys(chosen)) or names
