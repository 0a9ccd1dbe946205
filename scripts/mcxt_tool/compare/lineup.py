"""Turns --policy, --rules and --with into the environments that the command is to run in."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import preload
from ..elf import exports_malloc
from ..errors import CommandError
from .peers import ALL_TUNED, GLIBC, PEERS, TUNINGS

STOCK = "stock"
SHIM = "mcxt"  # as a LIB in --with
ASSIGNMENT = r"[A-Za-z_]\w*="
WITH_FORMS = f"give {', '.join(PEERS)}, {ALL_TUNED} or NAME=[LIB][,VAR=value...]"


class UnusableError(CommandError):
    """This machine has no such allocator that can be preloaded."""


@dataclass(frozen=True)
class Entrant:
    """A contender before it has run."""

    name: str
    environment: dict[str, str]
    library: str | None = None  # the allocator that is preloaded
    tunes: str | None = None  # the allocator that one of TUNINGS is meant for


class Lineup:
    """Stock malloc comes first, since the others must behave as it does."""

    def __init__(self, stock: Mapping[str, str], shim: str) -> None:
        self.shim = shim
        self.entrants = [Entrant(STOCK, dict(stock))]
        self._stock = stock
        self._absent: list[str] = []  # why a tuned peer is left out
        self._has_stock_peer = False
        self._has_tuned_peer = False

    def add_policies(self, policies: Sequence[str]) -> None:
        for policy in preload.POLICIES if "all" in policies else dict.fromkeys(policies):
            self._add(f"mcxt-{policy}", self.shim, {"MCXT_POLICY": policy}, is_checked=False)

    def add_rules(self, path: str) -> None:
        if not os.path.isfile(path):
            cause = "it is not a regular file" if os.path.exists(path) else "there is no such file"
            raise CommandError(f"--rules {path}: {cause}")
        name = f"mcxt-{Path(path).stem}"
        if name in self.names():
            name = f"mcxt-{os.path.join(os.curdir, path)}"
        self._add(name, self.shim, {"MCXT_RULES_FILE": os.path.abspath(path)})

    def add_other(self, text: str) -> None:
        try:
            if text == ALL_TUNED:
                self._add_installed_tunings()
            elif text in TUNINGS:
                self._add_tuning(text)
            else:
                name, library, variables = _parse_with(text)
                self._add(name, self._find(library) if library else None, variables)
                if library in PEERS:
                    self._has_stock_peer |= not variables
                    self._has_tuned_peer |= bool(variables)
        except CommandError as error:
            raise CommandError(f"--with {text}: {error}") from error

    def notes(self) -> list[str]:
        """What a reader must know to judge how fair the field is."""
        notes = [f"--with {ALL_TUNED} is incomplete, since {cause}." for cause in self._absent]
        if self._has_stock_peer and not self._has_tuned_peer:
            notes.append(
                "Other allocators come set up for speed, which flatters the shim's memory: "
                f"--with {ALL_TUNED} adds them as people tune them to save it."
            )
        return notes

    def _add_installed_tunings(self) -> None:
        for name in TUNINGS:
            try:
                self._add_tuning(name)
            except UnusableError as error:
                self._absent.append(str(error))

    def _add_tuning(self, name: str) -> None:
        if any(each.name == name and each.tunes for each in self.entrants):
            return  # It was asked for by its name, and as one of all.
        tuning = TUNINGS[name]
        library = None if tuning.allocator == GLIBC else self._find(tuning.allocator)
        self._add(name, library, tuning.variables, tunes=tuning.allocator)
        self._has_tuned_peer |= library is not None

    def names(self) -> list[str]:
        return [entrant.name for entrant in self.entrants]

    def settings(self, entrant: Entrant) -> dict[str, str]:
        return {k: v for k, v in entrant.environment.items() if self._stock.get(k) != v}

    def _add(
        self,
        name: str,
        library: str | None,
        variables: Mapping[str, str],
        is_checked: bool = True,
        tunes: str | None = None,
    ) -> None:
        if name in self.names():
            raise CommandError(f"there is already a contender called {name}")
        environment = {**self._stock, **variables}
        if library == self.shim:
            environment = preload.with_shim(environment, library, None)
            # The shim would run on without them, and the figures be put down to them.
            if is_checked and (complaints := preload.complaints(environment)):
                raise CommandError(f"the shim rejects settings of {name}: {' / '.join(complaints)}")
        elif library is not None:
            environment = preload.with_preload(environment, library)
        elif any(variable.startswith("MCXT_") for variable in variables):
            raise CommandError(f"only the shim reads MCXT_ settings: write NAME={SHIM},VAR=value")
        self.entrants.append(Entrant(name, environment, library, tunes))

    def _find(self, library: str) -> str:
        if library == SHIM:
            return self.shim
        peer = PEERS.get(library)
        for candidate in peer.libraries if peer else [library]:
            path = preload.locate(candidate, self._stock)
            if os.path.isfile(path):
                return _preloadable(os.path.realpath(path))
        if peer:
            raise UnusableError(
                f"{library} is not installed: on Debian it is {peer.debian_package}"
            )
        raise CommandError(f"there is no library {library}")


def _preloadable(path: str) -> str:
    if not exports_malloc(path):
        raise UnusableError(f"{path} is not a library that has a malloc")
    if ":" in path:
        raise UnusableError(f"the loader cannot preload a path with a colon in it: move {path}")
    return path


def _parse_with(text: str) -> tuple[str, str, dict[str, str]]:
    """The name, the library or "", and the variables."""
    if text in PEERS:
        return text, text, {}
    name, _, rest = text.partition("=")
    if not name.strip() or not rest:
        raise CommandError(WITH_FORMS)
    # A value may hold commas, as in MALLOC_CONF=narenas:2,tcache:false.
    first, *assignments = re.split(f",(?={ASSIGNMENT})", rest)
    if re.match(ASSIGNMENT, first):
        first, assignments = "", [first, *assignments]
    elif re.fullmatch(r"[A-Z][A-Z\d_]*", name) and not _looks_like_library(first):
        name, first, assignments = text, "", [f"{name}={first}", *assignments]  # only VAR=value
    variables = dict(assignment.split("=", 1) for assignment in assignments)
    if "LD_PRELOAD" in variables or name == "LD_PRELOAD":
        raise CommandError("give the library as NAME=LIB, not in LD_PRELOAD")
    return name, first, variables


def _looks_like_library(text: str) -> bool:
    return text in ("", SHIM, *PEERS) or re.search(r"\.so(\.\d+)*$", text) is not None
