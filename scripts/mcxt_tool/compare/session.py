"""Runs the contenders in turn, judges each run, and sums them up."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field

from .. import console
from ..comparison import Comparison, Contender, Run
from ..errors import CommandError, ExitStatus
from . import shim_reports
from .census import allocator_name
from .figures import figures
from .interrupts import Interrupted, Interrupts
from .job import Job
from .lineup import Entrant, Lineup
from .measure import Outcome, Runner
from .shared_input import shared_stdin
from .verdict import remarks, verdict

# The part of a run's memory that may lie in processes that the shim does not serve: above the
# first there is a warning, and above the second the figures would not be about the shim.
UNSERVED_WORTH_A_WARNING = 0.05
UNSERVED_LIMIT = 0.5
LAST_WORDS_SHOWN = 5
JEMALLOC_DECAY_SECONDS = 10  # its default dirty_decay_ms
REPORTS_NOTE = "The shim kept its statistics for the report, which costs it some CPU and memory."


def refusal(reason: str) -> CommandError:
    return CommandError(f"nothing to compare: {reason}", ExitStatus.NOT_SERVED)


@dataclass
class _Record:
    entrant: Entrant
    runs: list[Run] = field(default_factory=list)
    allocator: str | None = None
    failure: str | None = None
    reports: list[shim_reports.Report] = field(default_factory=list)


class Session:
    def __init__(self, job: Job, lineup: Lineup, wants_reports: bool) -> None:
        self._job = job
        self._lineup = lineup
        self._wants_reports = wants_reports
        self._records = [_Record(entrant) for entrant in lineup.entrants]
        self._stock: Outcome | None = None  # its first run
        self._notes: list[str] = []
        self._is_complete = False

    def note(self, sentence: str) -> None:
        """Says it now, since a comparison can take long, and keeps it for the result."""
        if sentence not in self._notes:
            self._notes.append(sentence)
            console.say(sentence)

    def run(self, rounds: int, interrupts: Interrupts) -> None:
        """Contenders take turns, so that a change in the machine's load falls on them all."""
        turns = ((number, each) for number in range(1, rounds + 1) for each in self._records)
        with shared_stdin() as stdin, suppress(Interrupted):
            runner = Runner(self._job, stdin, interrupts)
            for number, record in turns:
                if not record.failure and not self._records[0].failure:
                    label = f"Run {number} of {rounds}, {record.entrant.name}"
                    self._judge(record, self._run_once(runner, record, label))
            self._is_complete = True
        console.progress("")

    def _run_once(self, runner: Runner, record: _Record, label: str) -> Outcome:
        entrant = record.entrant
        if not self._wants_reports or entrant.library != self._lineup.shim:
            return runner.run(entrant.name, entrant.environment, label=label)
        with shim_reports.collector() as collector:
            environment = collector.environment(entrant.environment, self._job.service is None)
            outcome = runner.run(entrant.name, environment, collector.take, label)
            record.reports = collector.reports()
        return outcome

    def _judge(self, record: _Record, outcome: Outcome) -> None:
        name = record.entrant.name
        self._stock = self._stock or outcome
        record.runs.append(outcome.run)
        record.failure = outcome.deviation_from(self._stock)
        for warning in outcome.warnings:
            self.note(warning)
        if record.failure:
            console.say(f"{name} {record.failure}")
            show_last_words(outcome, self._job)
        elif outcome is self._stock and outcome.run.status != 0 and self._job.service is None:
            self.note(f"The command exits with status {outcome.run.status} under stock malloc.")
            show_last_words(outcome, self._job)
        elif self._job.service and outcome.process_count < self._stock.process_count:
            self.note(
                f"{name} settled with fewer processes than stock, {outcome.process_count} against "
                f"{self._stock.process_count}: see that no worker died."
            )
        if record.entrant.library == self._lineup.shim and not record.failure:
            for message in outcome.shim_messages:  # such as that this build ignores the policy
                self.note(f"{name}: {message}")
        self._check_allocator(record, outcome)
        self._check_settling_time(record)
        if outcome is self._stock:
            for advice in outcome.census.runtime_advice():
                self.note(advice)

    def _check_settling_time(self, record: _Record) -> None:
        """Too short a rest would pass memory that is on its way out off as the shim's saving."""
        service = self._job.service
        settings = record.entrant.environment.get("MALLOC_CONF", "")
        if (
            service
            and record.allocator == "jemalloc"
            and not re.search(r"\bdirty_decay_ms:0(,|$)", settings)
            and service.settle_seconds <= JEMALLOC_DECAY_SECONDS
        ):
            self.note(
                f"jemalloc returns freed pages over {JEMALLOC_DECAY_SECONDS} s, so its settled RSS "
                f"may be too high: use --settle {JEMALLOC_DECAY_SECONDS + 1} or more."
            )

    def _check_allocator(self, record: _Record, outcome: Outcome) -> None:
        name, library = record.entrant.name, record.entrant.library
        shares = outcome.census.shares(self._lineup.shim)
        if shares:
            record.allocator = next(iter(shares)).name
        if not shares or record.failure:
            return
        if library is None:
            if record.entrant.tunes not in (None, record.allocator):
                self.note(f"{name} tunes nothing, since the program runs on {record.allocator}.")
            return
        if library != self._lineup.shim:
            if record.allocator != allocator_name(library):
                self.note(f"{name} did not run on {library}, but on {record.allocator}.")
            return
        unserved = [(each.obstacle, share) for each, share in shares.items() if each.obstacle]
        total = sum(share for _, share in unserved)
        if total > UNSERVED_LIMIT:
            raise refusal(unserved[0][0])
        if total > UNSERVED_WORTH_A_WARNING and len(record.runs) == 1:
            self.note(f"{name} did not serve {total:.0%} of the RSS: {unserved[0][0]}.")

    def result(self, baseline_name: str) -> Comparison:
        place = self._lineup.names().index(baseline_name)
        base = self._records[place]
        contenders = [self._contender(each, base) for each in self._records]
        notes = [*remarks(contenders, contenders[place]), *self._notes]
        if any(each.reports for each in contenders):
            notes.append(REPORTS_NOTE)
        if not self._is_complete:
            notes.append("Interrupted: only the runs that had finished count.")
        return Comparison(
            command=self._job.command,
            service=self._job.service,
            baseline=baseline_name,
            contenders=contenders,
            verdict=verdict(contenders, contenders[place]),
            notes=notes,
            is_complete=self._is_complete,
        )

    def _contender(self, record: _Record, base: _Record) -> Contender:
        return Contender(
            name=record.entrant.name,
            settings=self._lineup.settings(record.entrant),
            allocator=record.allocator,
            failure=record.failure,
            figures={}
            if record.failure
            else figures(record.runs, [] if base.failure else base.runs),
            runs=record.runs,
            reports=[] if record.failure else record.reports,
        )


def show_last_words(outcome: Outcome, job: Job) -> None:
    for line in outcome.last_words[-LAST_WORDS_SHOWN:]:
        console.say(f"  its {'output' if job.service else 'stderr'}: {line}")
    has_loaded = any(phase.name == "load" for phase in outcome.run.phases)
    for line in outcome.helper_last_words[-LAST_WORDS_SHOWN:]:
        console.say(f"  --{'load' if has_loaded else 'ready'}: {line}")
