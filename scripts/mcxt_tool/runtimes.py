"""Runtimes that keep much of their memory away from malloc, and the switches that change that."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .elf import read_elf
from .program import binary_behind, programs_of


@dataclass(frozen=True)
class Runtime:
    file_name: str  # a regular expression
    habit: str
    switch: str | None = None  # VARIABLE=value
    side_effect: str = ""
    library: str | None = None  # gives it away in a program of any name


RUNTIMES = (
    Runtime(r"python[\d.]*", "Python keeps small objects in its own pools", "PYTHONMALLOC=malloc"),
    Runtime(
        r"php(-fpm|-cgi)?[\d.]*",
        "PHP has an allocator of its own",
        "USE_ZEND_ALLOC=0",
        " That also turns off its memory_limit.",
    ),
    Runtime(r"java", "The JVM maps its heap itself", library="libjvm.so"),
    Runtime(r"node(js)?|deno", "V8 maps its heap itself"),
    Runtime(r"dotnet", ".NET maps its heap itself"),
    Runtime(r"erl|beam\.smp", "Erlang has allocators of its own"),
)
SWITCHES = frozenset(runtime.switch for runtime in RUNTIMES if runtime.switch)
NO_SWITCH = "the shim serves only what it takes from malloc"


def advice(command: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """A sentence for a command that the shim can serve only in part."""
    return advice_on(programs_of(command)[-1], {*command, *switches_in(environment)})


def switches_in(environment: Mapping[str, str]) -> frozenset[str]:
    return SWITCHES.intersection(map("=".join, environment.items()))


def advice_on(
    program: str, assignments: Collection[str], libraries: Collection[str] = ()
) -> str | None:
    """The same for one program, which is given those VARIABLE=value and maps those files."""
    binary = os.path.realpath(binary_behind(program))
    names = [os.path.basename(path) for path in (program, binary)]
    library_names = set(map(os.path.basename, libraries))
    for runtime in RUNTIMES:
        is_named = any(re.fullmatch(runtime.file_name, name) for name in names)
        if is_named or runtime.library in library_names:
            return _about_runtime(runtime, assignments)
    elf = read_elf(binary)
    if elf is None or elf.private_allocator is None:
        return None
    return f"{binary} has {elf.private_allocator}'s allocator built in: {NO_SWITCH}."


def _about_runtime(runtime: Runtime, assignments: Collection[str]) -> str | None:
    if runtime.switch is None:
        return f"{runtime.habit}: {NO_SWITCH}."
    if runtime.switch in assignments:
        return None
    advice = f"to give the shim that memory too, set {runtime.switch}."
    return f"{runtime.habit}: {advice}{runtime.side_effect}"
