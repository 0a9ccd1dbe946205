"""Runs scripts/mcxt as a user would, on programs made for each test."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 60


class Mcxt:
    def __init__(self, shim):
        self.shim = shim

    def argv(self, action, *arguments):
        words = [ROOT / "scripts/mcxt", action, "--shim", self.shim, *arguments]
        return [sys.executable, *map(str, words)]

    def __call__(self, action, *arguments, env=(), **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(
            self.argv(action, *arguments),
            env={**os.environ, **dict(env)},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
            **options,
        )
        assert "Traceback" not in result.stderr
        return result

    def table(self, *arguments, **options):
        """A successful comparison, as {contender: {column: cell}}."""
        result = self("compare", *arguments, **options)
        assert result.returncode == 0, result.stderr
        header, _, *rows = (
            re.split(r"\s*\|\s*", line)[1:-1]
            for line in result.stdout.splitlines()
            if line.startswith("|")
        )
        names = [title.split(",")[0] for title in header]
        return {row[0]: dict(zip(names, row, strict=True)) for row in rows}


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background jobs start with SIGINT ignored, which children would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shim():
    return Path(os.environ.get("TEST_SHIM", ROOT / "build/libmcxtshim.so")).resolve()


@pytest.fixture
def mcxt(shim):
    return Mcxt(shim)


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    def compile_(name, output, *flags):
        path = tmp_path_factory.mktemp("program") / output
        source = Path(__file__).parent / "programs" / name
        subprocess.run(["cc", "-o", path, source, *flags], check=True)
        return path

    return compile_


@pytest.fixture(scope="session")
def hold(compile_c):
    return compile_c("hold.c", "hold")


@pytest.fixture(scope="session")
def static_hold(compile_c):
    return compile_c("hold.c", "static-hold", "-static")


@pytest.fixture(scope="session")
def other_malloc(compile_c):
    return compile_c("other_malloc.c", "libother.so", "-shared", "-fPIC")


@pytest.fixture
def script(tmp_path):
    def write(text, name="script"):
        path = tmp_path / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    return write
