"""The files that the command line asks for."""

from __future__ import annotations

import argparse
import sys

from .. import console, files

STDOUT = "-"
EXPORTS = ("html", "pprof", "folded")


def outputs_of(options: argparse.Namespace) -> dict[str, str]:
    paths = {name: getattr(options, name) for name in ("json", "prometheus", *EXPORTS)}
    return {name: path for name, path in paths.items() if path is not None}


def write_output(path: str, content: bytes) -> None:
    if path == STDOUT:
        console.progress("")
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        files.write_whole(path, content)
