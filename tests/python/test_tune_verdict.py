"""What mcxt tune concludes from its runs, on made-up figures."""

import pytest

from mcxt_tool.comparison import MIB, Run, Sample
from mcxt_tool.tune.proposal import Proposal
from mcxt_tool.tune.refusal import refusal
from mcxt_tool.tune.replayer import Pinned
from mcxt_tool.tune.verification import Trial


def runs(settled_mib, mean_mib=150, peak_mib=200, cpu=1, samples=100, held_still=True):
    series = [Sample(second, MIB) for second in range(samples)]
    return [
        Run(0, peak_mib * MIB, mean_mib * MIB, mib * MIB, cpu, 1, [], series, held_still=held_still)
        for mib in settled_mib
    ]


@pytest.mark.parametrize(
    ("auto", "tuned"),
    [
        ([100, 108], [90, 98]),
        ([100, 100], [70, 90]),
        ([100, 100], [96, 96]),
        ([100, 102, 104], [92, 94, 96]),
        (4 * [100, 110], 4 * [92, 101]),
    ],
    ids=["near the spread", "one side spreads", "agree by luck", "three runs", "many that overlap"],
)
def test_thin_evidence_is_refused(auto, tuned):
    assert "their gain could be chance" in Trial(runs(auto), runs(tuned)).objection("settled")


@pytest.mark.parametrize(
    ("auto", "tuned"),
    [([100, 104], [60, 64]), (2 * [100, 100], 2 * [96, 96]), (4 * [100, 108], 4 * [90, 98])],
    ids=["far beyond the spread", "four that agree", "eight"],
)
def test_a_larger_gain_or_more_runs_are_enough(auto, tuned):
    assert Trial(runs(auto), runs(tuned)).objection("settled") is None


def test_a_doubt_gives_its_figures_and_a_remedy():
    assert Trial(runs([100, 108]), runs([90, 98])).objection("settled") == (
        "their gain could be chance. Settled memory fell by 10.0 MiB, but like runs differ by "
        "8.0 MiB, and with 2 runs each it takes 48.0 MiB to be sure. "
        "A larger --budget takes more runs"
    )


def test_a_gain_does_not_excuse_a_higher_peak():
    trial = Trial(runs([100, 100]), runs([50, 50], peak_mib=210))
    assert trial.objection("settled") == "they make peak memory 5% worse"


@pytest.mark.parametrize(
    ("is_learned", "tuned", "has_caught_up", "suggests_mean"),
    [
        (True, runs([100, 100]), True, False),
        (True, runs([100, 100], mean_mib=120), True, True),
        (False, runs([100, 100], mean_mib=120), False, False),
        (True, runs([60, 90]), False, False),
    ],
    ids=["learned", "but for the first burst", "not learned", "much may be left"],
)
def test_auto_gets_credit_only_for_what_it_learned(is_learned, tuned, has_caught_up, suggests_mean):
    promise = Pinned(200 * MIB, 150 * MIB, 100 * MIB), Pinned(200 * MIB, 120 * MIB, 60 * MIB)
    proposal, trial = Proposal("app", [], {}, *promise, is_learned), Trial(runs([100, 100]), tuned)
    text = refusal([proposal], trial, "settled", trial.objection("settled"))
    assert ("auto already gets" in text, "--goal mean" in text) == (has_caught_up, suggests_mean)


@pytest.mark.parametrize(
    ("settled", "mean", "is_refused"), [(490, 120, True), (4, 150, True), (4, 120, False)]
)
def test_a_teardown_counts_only_if_the_mean_bears_it_out(settled, mean, is_refused):
    trial = Trial(runs([8, 8]), runs(2 * [settled], mean, held_still=False))
    objection = trial.objection("settled")
    assert "may show only the teardown" in objection if is_refused else objection is None
    assert trial.table().splitlines()[2].endswith("| at exit |")


def test_a_teardown_does_not_spoil_another_goal():
    assert Trial(runs([4, 4]), runs([490, 490], 100, held_still=False)).objection("mean") is None


def test_brief_runs_get_no_percentage():
    trial = Trial(runs([100, 100], cpu=0.05), runs([50, 50], 100, cpu=0.06, samples=9))
    assert "with CPU time 0.06 s against 0.05 s" in trial.summary("settled")
    assert trial.table().count("brief") == 2
    assert trial.objection("mean") == "the runs are too short to measure"
