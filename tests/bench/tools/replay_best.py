#!/usr/bin/python3
"""Stands in for `mcxt tune`, and takes its arguments, but only records and replays.

It prints, as JSON, how much less the best placement pins at the settled moment than `auto` does
without learning. The rules that come closest to that placement are written unverified.
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "scripts"))

from mcxt_tool import preload
from mcxt_tool.compare import job
from mcxt_tool.compare.interrupts import Interrupts
from mcxt_tool.compare.measure import Runner
from mcxt_tool.compare.shared_input import shared_stdin
from mcxt_tool.tune import cli, rules_file
from mcxt_tool.tune.proposal import propose
from mcxt_tool.tune.recording import RecordedRun, record
from mcxt_tool.tune.replayer import find_tool, replaying
from mcxt_tool.tune.search import Search

GOAL = "settled"


def without_limit(_: str) -> bool:
    return True


def gain_bytes(run: RecordedRun, tool: str) -> float:
    """Each process has a placement of its own, as it learns by itself."""
    gain = 0.0
    for recording in run.recordings:
        with replaying(tool, recording.path, run.settled_at) as replayer:
            search = Search(replayer, GOAL, without_limit)
            gain += search.before.settled - search.pinned(search.run()).settled
    return gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cli.add_parser(parser.add_subparsers(dest="action", required=True))
    options = parser.parse_args()
    the_job, shim = job.from_options(options), preload.find_shim(options.shim)
    tool, environment = find_tool(shim), preload.with_shim(the_job.environment, shim, None)
    with (
        shared_stdin() as stdin,
        record(Runner(the_job, stdin, Interrupts()), environment, bool(the_job.service)) as run,
    ):
        if run.outcome.failure:
            sys.exit(f"the command {run.outcome.failure}")
        proposals = propose(run, tool, GOAL, without_limit)
        Path(options.output).write_bytes(rules_file.render(proposals))
        print(json.dumps({"gain_kib": round(gain_bytes(run, tool) / 1024)}))


if __name__ == "__main__":
    main()
