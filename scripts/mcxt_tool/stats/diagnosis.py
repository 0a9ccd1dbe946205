"""For a process without a live file: whether the shim serves it, and how to see more."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .. import procfs
from ..compare.census import Census
from ..elf import exports_malloc
from ..errors import CommandError, ExitStatus
from ..program import obstacle

SHIM_NAME = "libmcxtshim"
SHIM_MARK = b"MCXT_POLICY\0"  # for a copy under another name
HOW_TO_START = "MCXT_LIVE=/dev/shm mcxt run -- COMMAND"
SECCOMP_WARNING = (
    ". It has a seccomp filter, which must then allow getpid and unlinkat, or it may be killed as "
    "it exits: libmcxtshim(7) lists the calls"
)


def why_no_live_file(pid: int) -> CommandError:
    paths = {mapping.path for mapping in procfs.mapped_files(pid)}
    if not paths:
        return CommandError(f"process {pid} has no memory: it has ended, or is a kernel thread")
    program = os.readlink(procfs.entry(pid, "exe"))
    who = f"process {pid} ({os.path.basename(program)})"
    shim = next((path for path in sorted(paths) if _is_shim(pid, path)), None)
    reason = _not_loaded(pid, program) if shim is None else _not_first(pid, shim)
    reason = reason or _switched_off(pid)
    if reason is not None:
        return CommandError(f"the shim does not serve {who}: {reason}", ExitStatus.NOT_SERVED)
    return CommandError(f"the shim serves {who}, but {_advice(pid)}", ExitStatus.RUN_FAILED)


def _is_shim(pid: int, path: str) -> bool:
    if os.path.basename(path).startswith(SHIM_NAME):
        return True
    file = procfs.entry(pid, f"root{path}")
    with suppress(OSError):
        return ".so" in path and exports_malloc(file) and SHIM_MARK in Path(file).read_bytes()
    return False


def _not_loaded(pid: int, program: str) -> str:
    # The link leads to the file even in a container.  With no shim to compare its architecture
    # with, it stands in for one itself.
    link = procfs.entry(pid, "exe")
    reason = obstacle(link, link)
    if reason is not None:
        return reason.replace(link, program, 1)
    return (
        f"it is not loaded there. To see where the memory goes, start it as: {HOW_TO_START}. "
        "If it is only a wrapper, add --children"
    )


def _not_first(pid: int, shim: str) -> str | None:
    """Why a shim that is loaded is not the malloc, as far as its files can be seen from here."""
    if not exports_malloc(shim):
        return None
    # A process that has written over its environment is taken to have had the shim first.
    census = Census({"LD_PRELOAD": shim})
    census.observe({pid: 1})
    return next((allocator.obstacle for allocator in census.shares(shim)), None)


def _switched_off(pid: int) -> str | None:
    if procfs.environment_of(pid).get("MCXT_POLICY", "").strip().lower() != "system":
        return None
    return "MCXT_POLICY=system passes its calls on. Restart it without that, and with MCXT_LIVE"


def _advice(pid: int) -> str:
    folder = procfs.environment_of(pid).get("MCXT_LIVE")
    if folder:
        return (
            f"it keeps no live file, although MCXT_LIVE is {folder}. Either it has not allocated "
            "yet, or it could not make a file there, and said why on its stderr"
        )
    return (
        "it keeps no live file. To see where its memory goes, restart it with MCXT_LIVE=/dev/shm, "
        "or with MCXT_STATS=heap.json for a report at exit"
    ) + (SECCOMP_WARNING if _has_filter(pid) else "")


def _has_filter(pid: int) -> bool:
    return b"\nSeccomp:\t2\n" in Path(procfs.entry(pid, "status")).read_bytes()
