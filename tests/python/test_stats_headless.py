"""A process whose main thread has exited, which /proc/PID shows as a zombie."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from stats_support import MIB, analysis_of, parts, site_in, snapshot, stats, watched

from mcxt_tool import procfs


@pytest.fixture(scope="module")
def headless(shim, compile_c):
    program = compile_c("stats_headless.c", "headless", "-O1", "-pthread", "-Wl,--build-id")

    @contextmanager
    def start(**settings):
        with watched(shim, program, **settings) as subject:
            subject.take("wait")
            while ") Z " not in Path(f"/proc/{subject.pid}/stat").read_text():
                time.sleep(0.01)
            yield subject

    return start


def test_it_has_a_status_only_once_its_last_thread_has_ended(headless):
    with headless(MARK="here") as subject:
        assert procfs.stat(subject.pid).wait_status is None
        assert procfs.sizes(subject.pid, "status")["VmRSS"] > 16 * MIB
        assert procfs.environment_of(subject.pid)["MARK"] == "here"
        assert procfs.has_variable(subject.pid, "MARK")
        subject.process.stdin.close()
        os.waitid(os.P_PID, subject.pid, os.WEXITED | os.WNOWAIT)
        assert procfs.stat(subject.pid).wait_status == 0
        assert procfs.address_space(subject.pid) == 0


def test_it_is_read_by_its_id_and_by_its_file(headless):
    with headless() as subject:
        analysis = analysis_of(subject.pid)
        (document,) = snapshot(subject.folder)
    assert (document["moment"], document["pid"]) == ("running", subject.pid)
    assert parts(analysis)["live"] == pytest.approx(16 * MIB, rel=0.1)
    assert analysis.total_bytes == pytest.approx(analysis.kernel_bytes, rel=0.05)
    assert site_in(analysis, "keep_chunks").live_bytes > 14 * MIB


def test_without_a_live_file_it_is_still_served(headless):
    with headless(MCXT_LIVE=None) as subject:
        assert "(headless), but it keeps no live file" in stats(subject.pid, status=1).stderr
