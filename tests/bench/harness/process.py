"""Building and running the programs that take the measurements."""

import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

BENCH = Path(__file__).resolve().parent.parent
WORKLOADS = BENCH / "workloads"
SKIPPED = 77  # the exit status of a program that cannot run here, as in automake
TIMEOUT_S = 120

Record = dict[str, Any]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise BenchError(f"{Path(command[0]).name} failed")
    return done.stdout


def built(name: str, *flags: str) -> str:
    """Compile tools/NAME.c or tools/NAME/ if need be, and return the path of the result."""
    done = subprocess.run(
        [BENCH / "tools/build", name, *flags], stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode:
        raise BenchError(f"could not compile tools/{name}")
    return done.stdout.rstrip("\n")


def cache_folder() -> Path:
    """Where the tools, and whatever else is built or generated, are kept between runs."""
    done = subprocess.run([BENCH / "tools/build"], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise BenchError("there is no folder to build in")
    return Path(done.stdout.rstrip("\n"))


def run_to_end(
    command: Sequence[str], env: Mapping[str, str], timeout_s: float, log: IO[bytes] | None = None
) -> bytes | None:
    """Return a command's output, or None if it skipped itself. A log takes all that it prints."""
    with subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=log or subprocess.PIPE,
        stderr=log,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout_s)
        except subprocess.TimeoutExpired:
            raise BenchError(f"still running after {timeout_s:.0f} s") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
    status = process.wait()
    if status == SKIPPED:
        return None
    if status:
        raise BenchError(signal.strsignal(-status) if status < 0 else f"exit status {status}")
    return output or b""


def read_record(
    command: Sequence[str], env: Mapping[str, str], timeout_s: float = TIMEOUT_S
) -> Record | None:
    """Return the line of JSON that a command prints, or None if it skipped itself."""
    output = run_to_end(command, env, timeout_s)
    record: Record | None = None if output is None else json.loads(output)
    return record
