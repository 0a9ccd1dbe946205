"""Runs addr2line, from binutils or elfutils, and c++filt."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

TIMEOUT_SECONDS = 120
ADDRESS = re.compile(r"0x[0-9a-f]+")
# binutils may add a discriminator, and elfutils a column.
LOCATION = re.compile(r"(.+?):(\d+)(?::\d+)?(?: \(discriminator \d+\))?")
MANGLED = re.compile(r"_[ZR][\w.$]+", re.ASCII)
RUST = re.compile(r"_R.*|_ZN.*17h[0-9a-f]{16}E(\..*)?")


class Place(NamedTuple):
    function: str | None
    file: str | None
    line: int | None


def find_addr2line() -> str | None:
    return shutil.which("addr2line") or shutil.which("eu-addr2line")


def places_at(tool: str, path: str, addresses: Collection[int]) -> dict[int, list[Place]] | None:
    """Innermost first, where functions were inlined.  None if the tool failed."""
    # The two tools spell names differently, so they demangle only where c++filt cannot.
    demangling = [] if shutil.which("c++filt") else ["-C"]
    lines = _filter([tool, "-a", "-f", "-i", *demangling, "-e", path], map(hex, addresses))
    if lines is None:
        return None
    answers: dict[int, list[str]] = {}
    answer: list[str] = []
    for line in lines:
        if ADDRESS.fullmatch(line):
            answer = answers[int(line, 16)] = []
        else:
            answer.append(line)
    return {
        address: list(map(_place, answer[::2], answer[1::2])) for address, answer in answers.items()
    }


def demangle(names: Iterable[str]) -> dict[str, str] | None:
    """Only those that are mangled.  None if there are some, and no way to demangle them."""
    mangled = set(filter(MANGLED.fullmatch, names))
    rust = set(filter(RUST.fullmatch, mangled))
    cxx_names = _run_cxxfilt(sorted(mangled - rust))
    # Without its hashes, a Rust name is one that the shim matches with fn=.
    rust_names = _run_cxxfilt(sorted(rust), "--no-verbose")
    if cxx_names is None or rust_names is None:
        return None
    return cxx_names | rust_names


def _run_cxxfilt(mangled: Sequence[str], *options: str) -> dict[str, str] | None:
    if not mangled:
        return {}
    plain = _filter(["c++filt", *options], mangled)
    if plain is None or len(plain) != len(mangled):
        return None
    return dict(zip(mangled, plain, strict=True))


def _place(function: str, location: str) -> Place:
    name = None if function == "??" else function.partition(" inlined at ")[0]
    found = LOCATION.fullmatch(location)
    if found is None or found[1] == "??" or int(found[2]) == 0:
        return Place(name, None, None)
    return Place(name, os.path.normpath(found[1]), int(found[2]))


def _filter(command: Sequence[str], lines: Iterable[str]) -> list[str] | None:
    """None if the command gave no answer."""
    try:
        output = subprocess.run(
            command,
            input="".join(f"{line}\n" for line in lines).encode(),
            # Reading a report sends nobody's build IDs over the network.
            env={**os.environ, "LC_ALL": "C", "DEBUGINFOD_URLS": ""},
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,  # elfutils answers, and then fails, for an address that has no line.
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return output.decode(errors="replace").split("\n")[:-1] or None
