"""The allocators under comparison: a library to preload, and its settings."""

import os
import re
import subprocess
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

from . import revisions
from .process import BenchError, built

SHIM_NAME = "mcxt"
TUNED_NAME = "tuned"
NO_LEARNING_NAME = "no-learning"
REPLAY_NAME = "replay"
REVISION_PREFIX = "git:"
POLICIES = ("aset", "generation", "slab", "bump")
PEER_NAMES = ("jemalloc", "mimalloc", "tcmalloc", "je-tuned", "mi-tuned", "tc-tuned")
# Inherited, these would tune a contender that is reported as stock.
SETTINGS = ("LD_PRELOAD", "GLIBC_TUNABLES", "MALLOC_", "MCXT_", "MIMALLOC_", "TCMALLOC_")


@dataclass(frozen=True)
class Contender:
    name: str
    library: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    rules_dir: Path | None = None  # holds a rules file for each workload that has rules

    def environment(self, variable: str = "PRELOAD") -> dict[str, str]:
        """The measuring tools turn PRELOAD into LD_PRELOAD for the measured program alone."""
        kept = {key: value for key, value in os.environ.items() if not key.startswith(SETTINGS)}
        return {**kept, **self.settings, variable: self.library}


GLIBC = Contender("glibc")
FLOOR = Contender("floor", "floor")


def checked_library(path: str) -> str:
    """A missing library, or one without malloc, would silently measure glibc again."""
    library = os.path.abspath(path)
    if not os.path.isfile(library):
        raise BenchError(f"no such library: {library}")
    env = {"LD_PRELOAD": library, "LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}
    probe = subprocess.run(["/bin/true"], env=env, capture_output=True, text=True, check=False)
    if f"to {library} [0]: normal symbol `malloc'" not in probe.stderr:
        raise BenchError(f"preloading {library} does not replace malloc")
    return library


def parse(spec: str) -> Contender:
    r"""NAME=[LIB][,VAR=value]...; a comma splits only before VAR=, and never as `\,`.

    LIB is a path, or git:REVISION for the shim of that revision.
    """
    head, *settings = (part.replace("\\,", ",") for part in re.split(r"(?<!\\),(?=\w+=)", spec))
    name, equals, library = head.partition("=")
    if not name or not equals:
        raise BenchError(f"expected NAME=LIB[,VAR=value...], got {spec!r}")
    if library.startswith(REVISION_PREFIX):
        library = revisions.shim_of(library.removeprefix(REVISION_PREFIX))
    return Contender(
        name,
        checked_library(library) if library else "",
        dict(setting.split("=", 1) for setting in settings),
    )


def debian_library(file: str, package: str) -> str:
    path = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), file)
    if not path.exists():
        raise BenchError(f"no {path}: install {package}, or pass --peers none")
    return str(path)


def peer_libraries() -> tuple[str, str, str]:
    """jemalloc, mimalloc and tcmalloc; the last two from $PEERS_PREFIX if that is set."""
    jemalloc = debian_library("libjemalloc.so.2", "libjemalloc2")
    if not os.environ.get("PEERS_PREFIX"):
        mimalloc = debian_library("libmimalloc.so.2", "libmimalloc2.0")
        tcmalloc = debian_library("libtcmalloc_minimal.so.4", "libtcmalloc-minimal4")
        return jemalloc, mimalloc, tcmalloc
    prefix = os.path.abspath(os.environ["PEERS_PREFIX"])
    tcmalloc = checked_library(f"{prefix}/lib/libtcmalloc_minimal.so.4")
    link = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmimalloc"]
    mimalloc = built("forward_mimalloc", "-shared", "-fPIC", "-fno-plt", *link)
    return jemalloc, mimalloc, tcmalloc


def peers(which: str) -> list[Contender]:
    """`none`, `stock`, or `all`, which adds each with the settings that save memory."""
    if which == "none":
        return []
    jemalloc, mimalloc, tcmalloc = peer_libraries()
    stock = [
        Contender("jemalloc", jemalloc),
        Contender("mimalloc", mimalloc),
        Contender("tcmalloc", tcmalloc),
    ]
    if which == "stock":
        return stock
    purge_at_once = "dirty_decay_ms:0,muzzy_decay_ms:0,narenas:1"
    return [
        *stock,
        Contender("glibc-trim", built("trim", "-shared", "-fPIC"), {"MALLOC_ARENA_MAX": "2"}),
        Contender("je-tuned", jemalloc, {"MALLOC_CONF": purge_at_once}),
        Contender("mi-tuned", mimalloc, {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_ALLOW_THP": "0"}),
        Contender("tc-tuned", tcmalloc, {"TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}),
    ]


def shim_among(given: list[Contender], needed_by: str) -> Contender:
    for contender in given:
        if contender.name == SHIM_NAME and contender.library:
            return contender
    raise BenchError(f"{needed_by} needs the shim as a contender: {SHIM_NAME}=LIB")


def without_learning(spec: str) -> Contender:
    contender = parse(spec)
    if contender.name != NO_LEARNING_NAME or not contender.library:
        raise BenchError(f"expected {NO_LEARNING_NAME}=LIB, got {spec!r}")
    return contender


def single_policies(given: list[Contender]) -> list[Contender]:
    """The shim once more for each context type."""
    shim = shim_among(given, "--policies")
    return [
        Contender(policy, shim.library, {**shim.settings, "MCXT_POLICY": policy})
        for policy in POLICIES
    ]


def with_rules(given: list[Contender], rules_dir: Path) -> Contender:
    """The shim once more, with each workload's own rules."""
    shim = shim_among(given, "--rules-dir")
    if not any(rules_dir.glob("*.rules")) and not any(rules_dir.glob("*.log")):
        raise BenchError(f"nothing has been tuned into {rules_dir}")
    return Contender(TUNED_NAME, shim.library, shim.settings, rules_dir.resolve())
