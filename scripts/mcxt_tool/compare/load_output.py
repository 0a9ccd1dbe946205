"""What the load tells through its output: that it has gone idle, and figures of its own."""

from __future__ import annotations

import argparse
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator

from .capture import CHUNK_BYTES, Capture
from .limits import BY_NAME

# A load prints its summary last, and may have logged every request before it.
SEARCHED_BYTES = 4 << 20
# Tools such as wrk choose a unit to suit each value, so 900us must not pass for more than 1.2ms.
MILLISECONDS_IN = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3, "m": 6e4, "": 1.0}
MICRO_SIGNS = str.maketrans("\u00b5\u03bc", "uu")
NUMBER = re.compile(rf"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*({'|'.join(MILLISECONDS_IN)})")
# Within these, a ratio cannot overflow into an Infinity, which JSON cannot hold.
SMALLEST, LARGEST = 1e-18, 1e18
QUOTED_CHARACTERS = 40


class FigureError(Exception):
    """Its text completes "the load ..."."""


def parse_figure(text: str) -> tuple[str, str]:
    """The name and the pattern of a --figure."""
    name, _, pattern = text.partition("=")
    if not name or not pattern:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=PATTERN, as in 'p99=p99: (\\S+)'")
    if not re.fullmatch(r"\w[\w./-]*", name):
        raise argparse.ArgumentTypeError(
            f"{name!r} is no name for a figure: use letters and digits, with . / - or _ among them"
        )
    if name.lower() in BY_NAME:
        raise argparse.ArgumentTypeError(f"{name!r} is the name of one of mcxt's own figures")
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"the pattern of {name} is bad: {error}") from error
    if groups != 1:
        raise argparse.ArgumentTypeError(
            f"the pattern of {name} needs one group in parentheses, around the number"
        )
    return name, pattern


def parse_line(text: str) -> str:
    if len(text.strip().splitlines()) != 1:
        raise argparse.ArgumentTypeError("it must be one line, and not an empty one")
    return text.strip()


class LoadOutput:
    """Its stdout and stderr, which may be one capture."""

    def __init__(self, captures: Iterable[Capture]) -> None:
        self._offsets = dict.fromkeys(captures, 0)  # of the first line that has not been read

    def has_printed(self, line: str) -> bool:
        """Looks at what has come since the last call."""
        wanted = os.fsencode(line)
        return any(wanted in map(bytes.strip, self._new_lines(each)) for each in self._offsets)

    def _new_lines(self, capture: Capture) -> Iterator[bytes]:
        end = capture.size()
        while self._offsets[capture] < end:
            chunk = os.pread(capture.descriptor, CHUNK_BYTES, self._offsets[capture])
            whole, newline, _ = chunk.rpartition(b"\n")
            # An unfinished line is read again next time, unless it is too long to be the one.
            if not newline and len(chunk) < CHUNK_BYTES:
                return
            self._offsets[capture] += len(whole + newline) or len(chunk)
            yield from whole.splitlines()

    def figure(self, name: str, pattern: str) -> float:
        """From the pattern's last match.  Raises FigureError."""
        text = "\n".join(each.last_text(SEARCHED_BYTES) for each in self._offsets)
        # A progress line ends with a carriage return alone.
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        matches = deque(re.finditer(pattern, text, re.MULTILINE), maxlen=1)
        if not matches:
            raise FigureError(f"printed nothing that matches --figure {name}")
        found = (matches[0][1] or "").strip()
        try:
            return _number(found)
        except ValueError as error:
            quoted = repr(found[:QUOTED_CHARACTERS])
            raise FigureError(f"printed {quoted} for --figure {name}, which is {error}") from error


def _number(text: str) -> float:
    match = NUMBER.fullmatch(text.translate(MICRO_SIGNS))
    if not match:
        raise ValueError("not a number from 0 up, with or without a unit of time")
    value = float(match[1]) * MILLISECONDS_IN[match[2]]
    if value and not SMALLEST <= value <= LARGEST:
        raise ValueError(f"not between {SMALLEST:g} and {LARGEST:g}")
    return value
