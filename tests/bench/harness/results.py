"""Every run of one command, and the JSON file that keeps them."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .process import BenchError, Record

FORMAT = 1


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"Linux {platform.release()}, {' '.join(platform.libc_ver())}"
    )


@dataclass
class Results:
    command: str
    contenders: list[str]
    machine: str = field(default_factory=describe_machine)
    runs: dict[str, dict[str, list[Record]]] = field(default_factory=dict)  # subject, contender
    failures: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}) + "\n")
        draft.replace(path)


def load(path: Path) -> Results:
    try:
        fields = json.loads(path.read_text())
    except ValueError as error:
        raise BenchError(f"{path} is not JSON: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise BenchError(f"{path} does not hold benchmark results of format {FORMAT}")
    try:
        return Results(**fields)
    except TypeError as error:
        raise BenchError(f"{path} is damaged: {error}") from None
