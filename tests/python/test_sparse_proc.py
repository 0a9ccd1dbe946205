"""A kernel that tells less than Linux does: /proc here is made to answer as gVisor's."""

import os
import subprocess
import time

import pytest

from mcxt_tool import procfs
from mcxt_tool.compare import process_tree
from mcxt_tool.comparison import MIB

NOWHERE = process_tree.Streams(subprocess.DEVNULL, subprocess.DEVNULL, subprocess.DEVNULL)


@pytest.fixture
def tree_of(monkeypatch):
    def make(rss_by_pid):
        def sizes(pid, file):
            return {"VmRSS": rss_by_pid[pid]} if file == "status" else {}

        tree = process_tree.ProcessTree(["true"], os.environ, NOWHERE)
        while tree.members:
            tree.reap()
        tree.members = set(rss_by_pid)
        monkeypatch.setattr(procfs, "sizes", sizes)
        monkeypatch.setattr(process_tree, "_kernel_has_pss", lambda: False)
        return tree

    return make


def test_no_high_water_mark_and_an_ended_process(tree_of):
    tree = tree_of({10: 8 * MIB, 11: 0})
    assert (tree.memory(), tree.lacks_pss) == ({10: 8 * MIB}, False)


def test_an_exec_and_an_exit_hide_nothing(tree_of, monkeypatch):
    rss = {10: 0}
    tree = tree_of(rss)
    monkeypatch.setattr(procfs, "stat", lambda pid: procfs.Stat(1, 1, None, 0.0, 0.0, 0))
    for size in (0, MIB, 0):
        rss[10] = size
        tree.memory()
        time.sleep(process_tree.HIDDEN_SECONDS)
    assert not tree.has_hidden_memory


def test_no_pss(tree_of):
    tree = tree_of({10: 8 * MIB, 11: MIB})
    assert (tree.memory(), tree.lacks_pss) == ({10: 8 * MIB, 11: MIB}, True)


@pytest.mark.parametrize(("wait_status", "is_hidden"), [(None, True), (0, False)])
def test_a_process_that_runs_on_without_its_main_thread(
    tree_of, monkeypatch, wait_status, is_hidden
):
    tree = tree_of({10: 8 * MIB, 11: 0})
    monkeypatch.setattr(procfs, "stat", lambda pid: procfs.Stat(1, 1, wait_status, 0.0, 0.0, 0))
    tree.memory()
    assert not tree.has_hidden_memory
    time.sleep(process_tree.HIDDEN_SECONDS)
    tree.memory()
    assert tree.has_hidden_memory == is_hidden
