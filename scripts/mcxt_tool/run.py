"""mcxt run: becomes the command, with the shim preloaded."""

from __future__ import annotations

import os
import signal
from collections.abc import Sequence
from typing import NoReturn

from . import console, preload
from .program import find_program, obstacle, start_failure


def run(command: Sequence[str], shim: str, policy: str | None) -> NoReturn:
    program = find_program(command[0])
    reason = obstacle(program, shim)
    if reason is not None:
        console.say(f"the shim will have no effect: {reason}")

    environment = preload.with_shim(preload.inherited_environment(), shim, policy)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program, list(command), environment)
    except OSError as error:
        raise start_failure(command[0], error) from error
