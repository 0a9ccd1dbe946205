"""Finds the shim, and makes the environments that programs are started in."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .elf import exports_malloc
from .errors import CommandError

POLICIES = ("auto", "aset", "generation", "slab", "bump", "jemalloc", "system")
BUILT_SHIM = Path(__file__).resolve().parents[2] / "build" / "libmcxtshim.so"


def find_shim(given: str | None) -> str:
    path = os.path.realpath(BUILT_SHIM if given is None else given)
    if not os.path.exists(path):
        advice = ": run scripts/build first" if given is None else ""
        raise CommandError(f"there is no shim at {path}{advice}")
    if not exports_malloc(path):
        raise CommandError(f"{path} is not the shim: it is no readable library that has a malloc")
    if ":" in path:
        raise CommandError(f"the loader cannot preload a path with a colon in it: move {path}")
    return path


def environment_of(pid: int) -> dict[str, str]:
    """The environment that a process was started with."""
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def inherited_environment() -> dict[str, str]:
    """Not os.environ, to which Python adds LC_CTYPE when it starts in the C locale."""
    try:
        return environment_of(os.getpid())
    except OSError:
        return dict(os.environ)


def preloads(environment: Mapping[str, str]) -> list[str]:
    return re.findall("[^ :]+", environment.get("LD_PRELOAD", ""))


def with_shim(environment: Mapping[str, str], shim: str, policy: str | None) -> dict[str, str]:
    result = dict(environment)
    entry = shim
    if " " in shim:
        # A space separates the entries of LD_PRELOAD, but not those of LD_LIBRARY_PATH.
        folder, entry = os.path.split(shim)
        result["LD_LIBRARY_PATH"] = ":".join(filter(None, [folder, result.get("LD_LIBRARY_PATH")]))
    others = [other for other in preloads(environment) if other != entry]
    result["LD_PRELOAD"] = ":".join([entry, *others])
    if policy is not None:
        result["MCXT_POLICY"] = policy
    return result


def without_allocators(environment: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Takes out the shim's settings and every preloaded malloc.  Also lists what it took."""
    settings = [name for name in environment if name.startswith("MCXT_")]
    allocators = [e for e in preloads(environment) if exports_malloc(_locate(e, environment))]
    kept = [entry for entry in preloads(environment) if entry not in allocators]
    result = {k: v for k, v in environment.items() if k not in settings and k != "LD_PRELOAD"}
    if kept:
        result["LD_PRELOAD"] = ":".join(kept)
    return result, settings + allocators


def _locate(entry: str, environment: Mapping[str, str]) -> str:
    """Asks the loader, as ldd does, which file an entry such as libjemalloc.so.2 stands for."""
    if os.sep in entry and "$" not in entry:
        return entry
    listing = subprocess.run(
        ["/bin/sh", "-c", ":"],
        env={**environment, "LD_PRELOAD": entry, "LD_TRACE_LOADED_OBJECTS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    ).stdout
    found = re.search(rf"^\t{re.escape(entry)} => (.+) \(0x", os.fsdecode(listing), re.MULTILINE)
    return found[1] if found else entry
