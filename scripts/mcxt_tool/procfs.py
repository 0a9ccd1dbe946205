"""
What /proc tells of a process.  None of it stops the process, or needs ptrace.

One that has gone, or is closed to us, gives empty readings, unless a function says that it raises.
"""

from __future__ import annotations

import mmap
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

KIB = 1024
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# In /proc/PID/stat, counted from the field after the name.
STATE, PARENT, SESSION, THREADS, EXIT_CODE = 0, 1, 3, 17, 49
MINOR_FAULTS, MAJOR_FAULTS, USER_TICKS, SYSTEM_TICKS = 7, 9, 11, 12
MAPS_LINE = re.compile(r"^(\w+)-(\w+) (\S+) \S+ \S+ (\d+) +(/.*)$", re.MULTILINE)


class Stat(NamedTuple):
    parent: int
    session: int
    wait_status: int | None  # only once all its threads have ended
    # Its own, without its children's.
    user_seconds: float
    system_seconds: float
    page_faults: int


class Mapping(NamedTuple):
    start: int
    end: int
    is_code: bool
    inode: int
    path: str


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal()}


def stat(pid: int) -> Stat | None:
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # The state is the main thread's, which stays as a zombie while the others run on.
    has_status = fields[STATE] == b"Z" and len(fields) > EXIT_CODE and int(fields[THREADS]) <= 1
    wait_status = int(fields[EXIT_CODE]) if has_status else None
    user, system = (int(fields[i]) / TICKS_PER_SECOND for i in (USER_TICKS, SYSTEM_TICKS))
    faults = int(fields[MINOR_FAULTS]) + int(fields[MAJOR_FAULTS])
    return Stat(int(fields[PARENT]), int(fields[SESSION]), wait_status, user, system, faults)


def live_thread(pid: int) -> int:
    """
    The ID under which /proc shows the process's memory, program and root.

    That is its own, unless its main thread has exited.  /proc/PID then looks like a dead
    process's, while /proc/TID of any other thread, which is not listed, still has it all.
    """
    if not _mapped_pages(pid):
        with suppress(OSError):
            # The oldest come first, and are the likeliest to last.
            threads = map(int, os.listdir(f"/proc/{pid}/task"))
            return next(filter(_mapped_pages, threads), pid)
    return pid


def entry(pid: int, name: str) -> str:
    """The path of "exe", "root", "pagemap" or the like, even if the main thread has exited."""
    return f"/proc/{live_thread(pid)}/{name}"


def own_pid(pid: int) -> int:
    """What the process knows itself as, which in a container is another number."""
    return (_status(pid, "NSpid") or [pid])[-1]


def process_of(thread: int) -> int:
    return (_status(thread, "Tgid") or [thread])[0]


def with_descendants(pid: int) -> list[int]:
    children = defaultdict(list)
    for other in sorted(all_pids()):
        for parent in _status(other, "PPid"):
            children[parent].append(other)
    family = [pid]
    for member in family:
        family.extend(children.pop(member, []))
    return [member for member in family if member == pid or member != os.getpid()]


def sizes(pid: int, file: str) -> dict[str, int]:
    """The bytes in each line of "status" or "smaps_rollup" that gives a size."""
    lines = re.findall(rb"^(\w+):\s+(\d+) kB$", _read(live_thread(pid), file), re.MULTILINE)
    return {name.decode(): int(size) * KIB for name, size in lines}


def address_space(pid: int) -> int:
    """The size of all its mappings together."""
    return _mapped_pages(live_thread(pid)) * mmap.PAGESIZE


def mapped_files(pid: int) -> list[Mapping]:
    """Raises OSError."""
    lines = MAPS_LINE.findall(os.fsdecode(Path(entry(pid, "maps")).read_bytes()))
    return [
        Mapping(int(start, 16), int(end, 16), "x" in access, int(inode), _mapped_path(path))
        for start, end, access, inode, path in lines
    ]


def environment_of(pid: int) -> dict[str, str]:
    """The environment that a process was started with.  Raises OSError."""
    entries = os.fsdecode(Path(entry(pid, "environ")).read_bytes()).split("\0")
    pairs = (each.partition("=") for each in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def has_variable(pid: int, name: str) -> bool:
    return f"\0{name}=".encode() in b"\0" + _read(live_thread(pid), "environ")


def _mapped_pages(thread: int) -> int:
    pages = _read(thread, "statm").split()
    return int(pages[0]) if pages else 0


def _mapped_path(listed: str) -> str:
    return listed.removesuffix(" (deleted)").replace("\\012", "\n")


def _status(pid: int, key: str) -> list[int]:
    for line in _read(pid, "status").split(b"\n"):
        if line.startswith(f"{key}:".encode()):
            return [int(word) for word in line.split()[1:]]
    return []


def _read(pid: int, file: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{file}").read_bytes()
    except OSError:
        return b""
