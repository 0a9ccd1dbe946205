"""
Whose malloc the processes of a run really used.

A command's file does not settle that: a wrapper may start a static program, or change
LD_PRELOAD.  So each process's mappings are noted while it runs, and judged afterwards, when
reading ELF files no longer delays the sampling.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from .. import runtimes
from ..elf import exports_malloc
from ..preload import preloads
from ..procfs import entry, environment_of, mapped_files
from ..program import is_glibc_loader, obstacle
from .peers import GLIBC, PEERS

# A start script may run a little Python before its server, which is no reason for advice.
SHARE_WORTH_ADVICE = 0.1


@dataclass(frozen=True)
class Allocator:
    name: str
    obstacle: str | None  # why it is not the shim


@dataclass
class _Image:
    """One process between two execs."""

    program: str | None  # None where /proc will not tell
    preloads: list[str]
    sightings: int = 0
    memory: int = 0  # summed over the sightings
    libraries: set[str] = field(default_factory=set)
    switches: set[str] = field(default_factory=set)  # of runtimes, seen in its environment


class Census:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        # Assumed of a process that has written its title over its environment, as Redis does.
        self._preloads = preloads(environment or {})
        self._switches = runtimes.switches_in(environment or {})
        self._images: dict[tuple[int, str | None], _Image] = {}

    def observe(self, memory_by_pid: Mapping[int, int]) -> None:
        for pid, memory in memory_by_pid.items():
            with suppress(OSError):  # It has just ended.
                self._observe_process(pid, memory)

    def _observe_process(self, pid: int, memory: int) -> None:
        try:
            program = os.readlink(entry(pid, "exe"))
        except PermissionError:
            program = None
        image = self._images.setdefault((pid, program), _Image(program, self._preloads))
        image.sightings += 1
        image.memory += memory
        # Mappings are slow to read and seldom change: look at sightings 1, 2, 4, 8...
        if program is not None and image.sightings.bit_count() == 1:
            image.libraries = _mapped_code(pid) - {program} or image.libraries
            environment = environment_of(pid)
            image.preloads = preloads(environment) or image.preloads
            image.switches |= runtimes.switches_in(environment)

    def shares(self, shim: str) -> dict[Allocator, float]:
        """Each allocator's share of the run's memory, largest first."""
        memory: Counter[Allocator] = Counter()
        for image in self._images.values():
            allocator = _allocator(image, shim)
            if allocator is not None and image.memory:
                memory[allocator] += image.memory
        return {allocator: part / memory.total() for allocator, part in memory.most_common()}

    def runtime_advice(self) -> list[str]:
        """On the programs that held the memory, which a start script's name does not give away."""
        memory: Counter[str] = Counter()
        libraries: defaultdict[str, set[str]] = defaultdict(set)
        # A worker that has written its title over its environment has its master's switches.
        switches = set(self._switches)
        for image in self._images.values():
            memory[image.program or ""] += image.memory
            libraries[image.program or ""] |= image.libraries
            switches |= image.switches
        least = memory.total() * SHARE_WORTH_ADVICE
        programs = (program for program, part in memory.most_common() if program and part > least)
        advice = (runtimes.advice_on(each, switches, libraries[each]) for each in programs)
        return list(dict.fromkeys(filter(None, advice)))


def _mapped_code(pid: int) -> set[str]:
    return {mapping.path for mapping in mapped_files(pid) if mapping.is_code}


def _is_glibc(path: str) -> bool:
    return os.path.basename(path).startswith(("libc.so", "libc-2."))


def allocator_name(library: str) -> str:
    file_name = os.path.basename(os.path.realpath(library))
    known = (peer for peer in PEERS if file_name.startswith(f"lib{peer}"))
    return GLIBC if _is_glibc(library) else next(known, file_name)


def _allocator(image: _Image, shim: str) -> Allocator | None:
    """None for a process that was seen only while the loader was still at work."""
    if image.program is None:
        return Allocator("unknown", "a process is setuid, or otherwise closed to inspection")
    reason = obstacle(image.program, shim)
    if reason is not None:
        return Allocator("its own", reason)
    if not any(map(_is_glibc, image.libraries)):
        return None

    library = _first_malloc(image, shim)
    if library == shim:
        return Allocator("mcxt", None)
    name = allocator_name(library)
    if shim in image.libraries:
        return Allocator(name, f"{image.program} was started with {name} ahead of the shim")
    return Allocator(
        name,
        f"{image.program} ran without the shim: "
        "something changed LD_PRELOAD, or the loader rejected it",
    )


def _first_malloc(image: _Image, shim: str) -> str:
    """Follows the loader's order: preloads, then linked libraries, of which libc is the last."""
    preloaded = [os.path.basename(os.path.realpath(each)) for each in image.preloads]

    def rank(path: str) -> tuple[int, bool, bool, str]:
        # A bare name is usually a link to that name and a version.
        places = (i for i, name in enumerate(preloaded) if os.path.basename(path).startswith(name))
        return next(places, len(preloaded)), path != shim, _is_glibc(path), path

    libraries = (path for path in image.libraries if not is_glibc_loader(path))
    return min((path for path in libraries if _is_glibc(path) or exports_malloc(path)), key=rank)
