"""
Finds the functions, files and lines of frames.

A name from the wrong build is worse than none, so a file is used only if its build ID matches.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from . import binutils
from .elf_file import contents_of, functions_at
from .model import Frame

SYSTEM_DEBUG_DIR = "/usr/lib/debug"
BUILD_ID = re.compile("[0-9a-f]{4,}")
MODULES_IN_A_HINT = 3

Names = dict[Frame, tuple[Frame, ...]]


def name_frames(
    frames: Collection[Frame], debug_dirs: Sequence[str], pids: Sequence[int]
) -> tuple[Names, list[str]]:
    """Gives for each frame the functions at that address, innermost first; and hints."""
    by_module = defaultdict(list)
    for frame in frames:
        if frame.module is not None:
            by_module[frame.module, frame.path or "", frame.build_id or ""].append(frame)

    tool = binutils.find_addr2line()
    names: Names = {frame: (frame,) for frame in frames}
    troubles = defaultdict(set)
    for (module, path, build_id), group in by_module.items():
        if not BUILD_ID.fullmatch(build_id):
            troubles["no build ID in {}, so no file can be matched: link with --build-id"].add(
                module
            )
        elif file := _best_file(_candidates(path, build_id, debug_dirs, pids), build_id):
            named, has_failed = _name_from(file, group, tool)
            names.update(named)
            if has_failed:
                troubles["addr2line failed on {}, so there are no lines"].add(module)
        else:
            troubles["found no file with the build ID of {}: give one with --debug-dir"].add(module)

    hints = [trouble.format(_listed(modules)) for trouble, modules in sorted(troubles.items())]
    plain = binutils.demangle(f.function or "" for stack in names.values() for f in stack)
    if by_module and tool is None:
        hints.append("for files, lines and demangled names, install binutils or elfutils")
    elif plain is None:
        hints.append("to demangle every name, install binutils, which has c++filt")
    return _renamed(names, plain or {}), hints


def _candidates(
    path: str, build_id: str, debug_dirs: Sequence[str], pids: Sequence[int]
) -> Iterator[str]:
    by_id = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
    name = os.path.basename(path)
    for folder in debug_dirs:
        for relative in (by_id, name, f"{name}.debug", path, f"{path}.debug"):
            yield f"{folder}/{relative}"
        yield f"{folder}{SYSTEM_DEBUG_DIR}/{by_id}"
    for root in ("", *(f"/proc/{pid}/root" for pid in pids)):
        yield f"{root}{SYSTEM_DEBUG_DIR}/{by_id}"
        yield f"{root}{path}"
    # This still leads to a program that an upgrade has replaced.
    yield from (f"/proc/{pid}/exe" for pid in pids)


def _best_file(candidates: Iterable[str], build_id: str) -> str | None:
    matches = {}
    for path in candidates:
        contents = contents_of(path)
        if contents is not None and contents.build_id == build_id:
            matches[os.path.abspath(path)] = contents.has_lines, contents.has_all_symbols
    return max(matches, key=matches.__getitem__, default=None)


def _name_from(file: str, frames: Sequence[Frame], tool: str | None) -> tuple[Names, bool]:
    """Also returns whether the tool failed."""
    calls = {frame: max(frame.offset - 1, 0) for frame in frames}
    addresses = set(calls.values())
    symbols = functions_at(file, addresses)
    places = binutils.places_at(tool, file, addresses) if tool else {}
    names = {
        frame: _expand(frame, symbols.get(call), (places or {}).get(call, []))
        for frame, call in calls.items()
    }
    return names, places is None


def _expand(frame: Frame, symbol: str | None, places: list[binutils.Place]) -> tuple[Frame, ...]:
    known = symbol or frame.function  # The shim's own C++ names have no parameters.
    if symbol and places and binutils.RUST.fullmatch(symbol):
        # Debug information may have just the last part of the name, and elfutils would demangle
        # it as C++.  A rule could match neither.
        places = [*places[:-1], places[-1]._replace(function=symbol)]
    if not any(place.line for place in places):
        # In a stripped file addr2line gives the nearest symbol, even one that ends before the
        # address.  So its word is taken only as the demangling of a symbol that does cover it.
        if symbol and binutils.MANGLED.fullmatch(symbol) and places:
            known = places[-1].function or known
        return (replace(frame, function=known),)
    *inlined, outer = places
    return (
        *(replace(frame, **place._asdict(), is_inlined=True) for place in inlined),
        replace(frame, function=outer.function or known, file=outer.file, line=outer.line),
    )


def _renamed(names: Names, plain: dict[str, str]) -> Names:
    return {
        frame: tuple(replace(f, function=plain.get(f.function or "", f.function)) for f in stack)
        for frame, stack in names.items()
    }


def _listed(modules: Collection[str]) -> str:
    shown = ", ".join(sorted(modules)[:MODULES_IN_A_HINT])
    more = len(modules) - MODULES_IN_A_HINT
    return f"{shown} and {more} more" if more > 0 else shown
