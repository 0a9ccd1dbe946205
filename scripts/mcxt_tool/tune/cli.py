"""The command line of mcxt tune, and its four steps."""

from __future__ import annotations

import argparse
import os
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence

from .. import arguments, console, files, preload, runtimes
from ..compare import job
from ..compare.interrupts import Interrupted, Interrupts
from ..compare.measure import Outcome, Runner
from ..compare.session import show_last_words
from ..compare.shared_input import shared_stdin
from ..errors import SIGNAL_STATUS_BASE, CommandError, ExitStatus
from ..program import first_obstacle
from ..stats.ledger import FLAG_INCOMPLETE
from . import budget, rules_file
from .proposal import Proposal, propose
from .recording import RecordedRun, record
from .refusal import refusal
from .replayer import find_tool
from .verification import GOALS, Trial, run_pair

EPILOG = """\
examples:
  mcxt tune -o indexer.rules --goal mean -- ./indexer data/
  mcxt tune -o app.rules --ready './ping' --load './replay-traffic' --settle 3 -- ./server
  MCXT_RULES_FILE=$PWD/app.rules mcxt run -- ./server

exit status:
  0  tuned, whether or not there were rules to write
  1  a run failed          3         the shim cannot serve the command
  2  bad usage, no shim    126, 127  the command cannot be started, or found
                           128+N     interrupted by signal N
"""

OTHER_FOLDER = "set TMPDIR to a folder with room on tmpfs, ext4 or XFS, such as /dev/shm"
READABLE = 0o644  # A server may change its user before it starts its workers.


def add_parser(subparsers: arguments.Subparsers) -> None:
    summary = "watch a run, and write the rules that suit the program"
    parser = arguments.add_action(subparsers, "tune", summary, EPILOG)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        type=arguments.not_blank,
        help="the rules file to write",
    )
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--goal", choices=GOALS, default="settled", help="the memory to lower (default: settled)"
    )
    parser.add_argument(
        "--budget",
        metavar="LIMIT",
        type=budget.parse,
        default=budget.Limit(budget.DEFAULT_RUNS, is_time=False),
        help=f"so many runs' worth (default: {budget.DEFAULT_RUNS}), or a time: 90s, 10m, 1h",
    )
    job.add_service_options(parser)
    parser.set_defaults(handler=_tune)


def _tune(options: argparse.Namespace) -> int:
    the_job = job.from_options(options)
    shim = preload.find_shim(options.shim)
    tool = find_tool(shim)
    if reason := first_obstacle(the_job.command, shim):
        raise CommandError(f"nothing to tune: {reason}", ExitStatus.NOT_SERVED)
    _check_output(options)

    interrupts = Interrupts()
    try:
        with shared_stdin() as stdin:
            tuning = _Tuning(options, the_job, Runner(the_job, stdin, interrupts), interrupts)
            tuning.run(preload.with_shim(the_job.environment, shim, None), tool)
    except Interrupted:
        console.say("interrupted: no rules were written")
        return SIGNAL_STATUS_BASE + (interrupts.received or 0)
    return ExitStatus.OK


def _check_output(options: argparse.Namespace) -> None:
    files.check_writable(options.output)
    if os.path.isfile(options.output) and not options.force and not files.is_stream(options.output):
        raise CommandError(f"{options.output} exists: give --force to replace it")


def _conclude(text: str) -> None:
    console.progress("")
    print(console.printable(text), flush=True)


class _Tuning:
    def __init__(
        self, options: argparse.Namespace, the_job: job.Job, runner: Runner, interrupts: Interrupts
    ) -> None:
        self._options = options
        self._job = the_job
        self._runner = runner
        self._interrupts = interrupts

    def run(self, environment: Mapping[str, str], tool: str) -> None:
        if told := runtimes.advice(self._job.command, self._job.environment):
            console.say(told)
        started = time.monotonic()
        with record(self._runner, environment, self._job.service is not None) as recorded:
            self._judge_recording(recorded, told)
            allowance = budget.Budget(self._options.budget, started)
            if allowance.is_too_small:
                console.say(
                    f"--budget is under the {budget.LEAST_RUNS} runs that it takes to verify"
                )
            proposals = propose(
                recorded, tool, self._options.goal, lambda state: self._may_search(allowance, state)
            )
        if not recorded.recordings:
            _conclude("No rules: the shim saw under 1 MiB of allocations that a rule could place.")
        elif not proposals:
            _conclude(f"No rules: no placement was found that lowers {self._options.goal} memory.")
        else:
            self._deliver(
                proposals, self._verify(proposals, environment, recorded.outcome, allowance)
            )

    def _judge_recording(self, recorded: RecordedRun, told: str | None) -> None:
        outcome = recorded.outcome
        advice = [each for each in outcome.census.runtime_advice() if each != told]
        for message in [*outcome.shim_messages, *outcome.warnings, *advice]:
            console.say(message)
        has_failed = outcome.failure or (outcome.run.status and not self._job.service)
        if has_failed:
            console.say(
                f"the command {outcome.failure or f'exits with status {outcome.run.status}'}"
            )
            show_last_words(outcome, self._job)
        # A batch job that is killed, as for its memory, still shows what it did until then.
        if has_failed and (self._job.service or not recorded.recordings):
            raise CommandError("there is no run to learn from", ExitStatus.RUN_FAILED)
        if not recorded.recordings and any("MCXT_RECORD" in m for m in outcome.shim_messages):
            raise CommandError(f"nothing could be recorded: {OTHER_FOLDER}")
        if any(recording.ledger.flags & FLAG_INCOMPLETE for recording in recorded.recordings):
            console.say(f"the recording ran out of room, and may lack sites: {OTHER_FOLDER}")

    def _may_search(self, allowance: budget.Budget, state: str) -> bool:
        self._interrupts.check()
        console.progress(f"Choosing: {state}")
        return allowance.allows_search()

    def _verify(
        self,
        proposals: Sequence[Proposal],
        environment: Mapping[str, str],
        reference: Outcome,
        allowance: budget.Budget,
    ) -> Trial:
        trial = Trial()
        with tempfile.NamedTemporaryFile(prefix="mcxt-tune-", suffix=".rules") as file:
            os.fchmod(file.fileno(), READABLE)
            file.write(rules_file.render(proposals))
            file.flush()
            while allowance.allows_pair(len(trial.tuned)):
                run_pair(trial, self._runner, environment, file.name, reference)
        return trial

    def _deliver(self, proposals: Sequence[Proposal], trial: Trial) -> None:
        goal, path = self._options.goal, self._options.output
        console.progress("")
        print(trial.table(), end="\n\n")
        if objection := trial.objection(goal):
            _conclude(refusal(proposals, trial, goal, objection))
            return
        heading = [
            f"Written by mcxt tune for: {shlex.join(self._job.command)}",
            trial.summary(goal),
        ]
        content = rules_file.render(proposals, heading)
        try:
            _check_output(self._options)  # Much time has passed.
            files.write_whole(path, content)
        except CommandError:
            print(content.decode())  # so that the work is not lost
            raise
        count = sum(len(proposal.rules) for proposal in proposals)
        _conclude(f"{trial.summary(goal)} Wrote {count} rule{'s' * (count > 1)} to {path}.")
