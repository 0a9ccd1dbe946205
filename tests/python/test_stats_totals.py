"""Threads' caches, empty pages and the traffic in pages, from a live file and at exit."""

import mmap
from pathlib import Path

import pytest
from conftest import ROOT
from stats_support import MIB, analysis_of, parts, stats, watched

from mcxt_tool.stats.ledger import read_ledger

MINOR_FAULTS = 7  # in /proc/PID/stat, counted from the field after the name


@pytest.fixture(scope="module")
def program(compile_c):
    return compile_c("stats_totals.c", "totals", "-O1", "-g", "-pthread")


@pytest.fixture
def both_views(shim, program, tmp_path):
    """The analyses of a process that has taken some steps, and then of its report."""

    def take(*steps, **settings):
        report = tmp_path / "heap.json"
        with watched(shim, program, MCXT_STATS=report, **settings) as subject:
            subject.take(*steps)
            running = analysis_of(subject.pid)
            subject.finish()
        return running, analysis_of(report)

    return take


def faulted_bytes(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[MINOR_FAULTS]) * mmap.PAGESIZE


def test_what_sleeping_threads_have_cached_is_neither_live_nor_pinned(both_views):
    for analysis in both_views("sleepers"):
        sizes = parts(analysis)
        assert analysis.totals.threads == 9
        assert sizes["thread_caches"] == pytest.approx(8 * 8 * 24 * 1024, rel=0.2)
        assert sizes["live"] + sizes["pinned"] < sizes["thread_caches"] / 3
        assert analysis.total_bytes == analysis.kernel_bytes


def test_empty_pages_among_survivors_are_not_pinned(both_views):
    for analysis in both_views("sparse", MCXT_DECAY="never"):
        sizes = parts(analysis)
        assert sizes["cached"] > 22 * MIB
        assert sizes["pinned"] < 9 * MIB
        assert sum(site.pinned_bytes for site in analysis.sites) == sizes["pinned"]


@pytest.mark.parametrize("policy", ["auto", "generation", "jemalloc"])
def test_the_two_agree_on_what_is_resident(both_views, policy):
    running, at_exit = both_views("zeros", "sleepers", "sparse", MCXT_POLICY=policy)
    for key, size in parts(running).items():
        assert key == "files" or parts(at_exit)[key] == pytest.approx(size, abs=MIB), key
    assert at_exit.untouched_bytes == pytest.approx(running.untouched_bytes, rel=0.05)
    assert at_exit.total_bytes == pytest.approx(at_exit.kernel_bytes, abs=MIB)


def test_refaults_are_what_the_kernel_counts(shim, program):
    with watched(shim, program, MCXT_DECAY=0) as subject:
        subject.take("cycle")
        first, before = analysis_of(subject.pid).totals, faulted_bytes(subject.pid)
        subject.take("cycle", "cycle", "cycle")
        last, after = analysis_of(subject.pid).totals, faulted_bytes(subject.pid)
    assert first.returned_bytes == pytest.approx(32 * MIB, rel=0.1)
    assert first.refaulted_bytes < MIB
    assert last.returned_bytes == pytest.approx(4 * 32 * MIB, rel=0.1)
    assert last.refaulted_bytes == pytest.approx(3 * 32 * MIB, rel=0.1)
    # With huge pages for all, one fault brings in many pages.
    if "[always]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        assert last.refaulted_bytes == pytest.approx(after - before, rel=0.1)


def test_pages_that_are_kept_are_neither_returned_nor_refaulted(both_views):
    for analysis in both_views("cycle", "cycle", MCXT_DECAY="never"):
        assert (analysis.totals.returned_bytes, analysis.totals.refaulted_bytes) == (0, 0)


def test_the_totals_outlast_a_kill(shim, program):
    with watched(shim, program, MCXT_DECAY=0) as subject:
        subject.take("sleepers", "cycle", "sparse")
        running = analysis_of(subject.pid).totals
        with subject.kill().open("rb") as file:
            ledger = read_ledger(file, "killed")
    assert ledger.totals == running
    assert running.refaulted_bytes > 0


@pytest.mark.parametrize("name", ["v1.live", "stats-v1-exit.json", "stats-v1-running.json"])
def test_an_older_file_shows_no_total_that_it_lacks(name):
    path = ROOT / "tests/formats" / name
    analysis = analysis_of(path)
    assert analysis.totals is None
    assert "thread_caches" not in parts(analysis)
    assert "faulted" not in stats(path).stdout


@pytest.mark.parametrize(
    ("decay", "background", "named"),
    [("never", "0", "MCXT_DECAY=never"), ("3600s", "1", "MCXT_DECAY=3600000ms")],
)
def test_the_settings_that_keep_a_cache_are_known(shim, program, decay, background, named):
    with watched(shim, program, MCXT_DECAY=decay, MCXT_BACKGROUND=background) as subject:
        subject.take("cycle")
        text = stats(subject.pid).stdout
    assert named in text
    assert "MCXT_BACKGROUND" not in text


def test_a_live_file_is_not_recommended_under_a_filter_without_a_warning(shim, program):
    with watched(shim, program, MCXT_LIVE=None) as subject:
        for step in "nothing", "confine":
            subject.take(step)
            has_filter = "Seccomp:\t2" in Path(f"/proc/{subject.pid}/status").read_text()
            assert ("unlinkat" in stats(subject.pid, status=1).stderr) == has_filter
