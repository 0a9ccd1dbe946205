"""A kernel that tells less than Linux does: /proc here is made to answer as gVisor's."""

import os
import subprocess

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
        return tree

    return make


def test_no_high_water_mark_and_an_ended_process(tree_of):
    tree = tree_of({10: 8 * MIB, 11: 0})
    assert (tree.memory(), tree.lacks_pss) == ({10: 8 * MIB}, False)


def test_no_pss(tree_of):
    tree = tree_of({10: 8 * MIB, 11: MIB})
    assert (tree.memory(), tree.lacks_pss) == ({10: 8 * MIB, 11: MIB}, True)
