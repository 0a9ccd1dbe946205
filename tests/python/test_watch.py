"""The long pauses between the samples of a large tree do not count as the run's time."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT, TIMEOUT

# In a process of its own, since a Supervisor adopts orphans and Interrupts takes over signals.
ONE_STEP = """
import os, sys
from mcxt_tool.compare import watch
from mcxt_tool.compare.interrupts import Interrupts
from mcxt_tool.compare.process_tree import Streams, Supervisor

watch.PAUSE_PER_SAMPLING_TIME = 1e9
interrupts = Interrupts()
with Supervisor(interrupts) as supervisor:
    tree = supervisor.start(["sleep", sys.argv[1]], os.environ, Streams(0, 1, 2))
    watching = watch.Watch(tree, {}, supervisor, interrupts, "")
    watching.step("", lambda: watching.seconds > float(sys.argv[2]))
    print(tree.command_has_ended)
"""


@pytest.mark.parametrize(("sleep", "awaited", "has_ended"), [(0.2, 1000, True), (100, 0.2, False)])
def test_a_pause_ends_with_what_is_awaited(sleep, awaited, has_ended):
    output = subprocess.check_output(
        [sys.executable, "-c", ONE_STEP, str(sleep), str(awaited)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "scripts")},
        text=True,
        timeout=TIMEOUT,
    )
    assert output == f"{has_ended}\n"
