"""
A finished comparison: all that the table, the pictures and the JSON file are made from.

The fields are the members of the JSON format (docs/formats.md), so none may be renamed
or removed, and a new one needs a default.
"""

from __future__ import annotations

import json
import math
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from . import files
from .errors import CommandError
from .json_file import load_json
from .typed_json import Mismatch, decode

FORMAT = "mcxt-comparison"
VERSION = 1
MIB = 1 << 20
LOAD_PREFIX = "load_"  # of the key of a figure that the load reports
SIGNIFICANT_DIGITS = 4  # shown of such a figure
MOST_DECIMALS = 9

# Why the samples cannot support a ratio.
UNSETTLED = "unsettled"
BRIEF = "brief"


@dataclass(frozen=True)
class Quantity:
    key: str  # in Contender.figures, and a field of Run unless the load reports it
    name: str
    unit: str  # as shown to people: divide by `scale`, and keep `decimals`
    scale: int
    decimals: int

    @property
    def is_from_load(self) -> bool:
        return self.key.startswith(LOAD_PREFIX)

    @property
    def title(self) -> str:
        return self.name if self.is_from_load else self.name[0].upper() + self.name[1:]

    def digits(self, value: float) -> str:
        return f"{value / self.scale:.{self.decimals}f}"


PEAK = Quantity("peak_bytes", "peak RSS", "MiB", MIB, 1)
MEAN = Quantity("mean_bytes", "mean RSS", "MiB", MIB, 1)
SETTLED = Quantity("settled_bytes", "settled RSS", "MiB", MIB, 1)
CPU = Quantity("cpu_seconds", "CPU time", "s", 1, 2)
WALL = Quantity("wall_seconds", "wall time", "s", 1, 2)
SYSTEM = Quantity("system_seconds", "system time", "s", 1, 2)
FAULTS = Quantity("page_faults", "page faults", "", 1, 0)
QUANTITIES = (PEAK, MEAN, SETTLED, CPU, WALL, SYSTEM, FAULTS)
TIMES = (CPU, WALL, SYSTEM)


def load_quantity(name: str) -> Quantity:
    return Quantity(LOAD_PREFIX + name, name, "", 1, 0)


@dataclass(frozen=True)
class Sample:
    seconds: float  # since the run's start
    bytes: int


@dataclass(frozen=True)
class Phase:
    name: str  # "ready" (the wait for it), "load" or "settle"
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class Run:
    status: int  # minus the signal that killed it
    peak_bytes: int | None  # the three are None if the run was too short to sample
    mean_bytes: int | None
    settled_bytes: int | None
    cpu_seconds: float
    wall_seconds: float
    phases: list[Phase]  # none in a batch job
    samples: list[Sample]  # thinned to at most 500, with the highs and lows kept
    system_seconds: float | None = None  # a part of cpu_seconds
    page_faults: int | None = None  # None where the kernel does not count them
    held_still: bool | None = None  # a batch job's memory, before its exit; None for a service
    load_figures: dict[str, float] = field(default_factory=dict)  # by the name in --figure

    def value(self, quantity: Quantity) -> float | None:
        if quantity.is_from_load:
            return self.load_figures.get(quantity.name)
        measured: float | None = getattr(self, quantity.key)
        return measured


@dataclass(frozen=True)
class Figure:
    """One quantity over a contender's runs, in the unit that Run has it in."""

    median: float
    low: float
    high: float
    ratio: float | None  # to the baseline's median; None if that is missing or zero
    is_same: bool  # the difference lies inside the spread; False for the baseline itself
    doubt: str | None = None  # UNSETTLED or BRIEF, if the ratio is not fit to be shown

    @property
    def spread(self) -> float:
        return (self.high - self.low) / 2

    @property
    def mark(self) -> str | None:
        """What a table shows in place of the ratio."""
        if self.doubt:
            return "at exit" if self.doubt == UNSETTLED else "brief"
        return "same" if self.is_same else None


@dataclass(frozen=True)
class Contender:
    name: str
    settings: dict[str, str]  # the variables that make it what it is
    allocator: str | None  # the one that served most of its memory
    failure: str | None  # completes a sentence that starts with the name
    figures: dict[str, Figure]  # by Quantity.key; none after a failure, or if not measured
    runs: list[Run]  # after a failure, the last is the one that failed
    reports: list[dict[str, Any]] = field(default_factory=list)  # mcxt-stats, one a process


@dataclass(frozen=True)
class Service:
    """How to drive a command that does not end by itself."""

    ready: str | None = None
    load: str | None = None
    duration_seconds: float | None = None
    settle_seconds: float = 0.0
    idle_after: str | None = None  # the line with which the load says that its work is done
    figure_patterns: dict[str, str] = field(default_factory=dict)  # by the figure's name


@dataclass(frozen=True)
class Comparison:
    command: list[str]
    service: Service | None  # None for a batch job
    baseline: str  # a contender's name
    contenders: list[Contender]
    verdict: str  # one sentence
    notes: list[str]  # sentences that qualify it
    is_complete: bool  # False if it was interrupted

    def columns(self) -> list[Quantity]:
        names = self.service.figure_patterns if self.service else {}
        return [*QUANTITIES, *(self._with_decimals(load_quantity(name)) for name in names)]

    def _with_decimals(self, quantity: Quantity) -> Quantity:
        """A load's figure may be of any magnitude, and the smallest must still be legible."""
        found = (each.figures.get(quantity.key) for each in self.contenders)
        least = min((each.median for each in found if each and each.median > 0), default=1)
        decimals = SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(least))
        return replace(quantity, decimals=min(max(decimals, 0), MOST_DECIMALS))


def to_json(comparison: Comparison) -> bytes:
    document = {"format": FORMAT, "version": VERSION, **asdict(comparison)}
    text = json.dumps(document, ensure_ascii=False, indent=1)
    # Bytes of a command that are not UTF-8 are lone surrogates here, which most parsers refuse.
    text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    # JSON lets these through raw, but a terminal takes them for commands.
    return re.sub("[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"


def load(path: files.Path) -> Comparison:
    try:
        return decode(Comparison, load_json(path, FORMAT, VERSION))
    except Mismatch as error:
        raise CommandError(f"{path} is damaged: {error}") from error
