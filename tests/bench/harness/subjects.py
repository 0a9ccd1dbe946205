"""What is measured. A subject takes a contender and returns one record, or None to skip."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import tuning
from .contenders import Contender
from .process import TIMEOUT_S, WORKLOADS, BenchError, Record, built, read_record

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
        rules = contender.rules_dir and tuning.rules_file(contender.rules_dir, script.parent.name)
        if rules and rules.exists():
            env["MCXT_RULES_FILE"] = str(rules)
        record = read_record([str(script)], env, TIMEOUT_S + 2 * duration_s)
        if record and rules:
            record["rules"] = tuning.count_rules(rules)
        return record

    return {
        str(script.parent.relative_to(WORKLOADS)): partial(run, script)
        for script in sorted(WORKLOADS.glob("bursts/*/run" if duration_s else "*/*/run"))
    }


def services() -> Subjects:
    """The workloads that settle. The comment that heads `run` marks the others."""
    return {
        name: subject
        for name, subject in workloads().items()
        if "\n# Batch:" not in (WORKLOADS / name / "run").read_text()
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
