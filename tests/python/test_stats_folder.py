"""Several processes: which of them a total counts, what they share, and pruning the dead."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from stats_support import COMMAND, MIB, made_ledger, parts, snapshot, stats, watched

from mcxt_tool import procfs
from mcxt_tool.stats import lease, live_document, prune
from mcxt_tool.stats.analysis import analyse
from mcxt_tool.stats.snapshot import Detail
from mcxt_tool.stats.sources import read_live, read_source

OWN_PIDS = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture(scope="module")
def heap(compile_c):
    return compile_c("stats_heap.c", "heap", "-O1", "-pthread", "-Wl,--build-id")


@pytest.fixture
def beside_the_dead(shim, heap):
    """A running process that holds 12 MiB, in a folder with killed ones that held 32 each."""

    @contextmanager
    def start(count=1):
        with watched(shim, heap) as running:
            running.take("large")
            dead = []
            for _ in range(count):
                with watched(shim, heap, MCXT_LIVE=running.folder) as victim:
                    victim.take("dense")
                dead += running.folder.glob(f"mcxt-{victim.pid}-*")
            yield running, dead

    return start


def in_namespace(*command):
    if subprocess.run([*OWN_PIDS, "true"], check=False).returncode:
        pytest.skip("namespaces are not permitted")
    return subprocess.run([*OWN_PIDS, *command], capture_output=True, text=True, check=False)


def test_the_total_is_of_the_running_and_the_dead_are_listed(beside_the_dead):
    with beside_the_dead(2) as (running, dead):
        total, listed = stats(running.folder).stdout.split("Dead, and not counted: 2")
        moments = [document["moment"] for document in snapshot(running.folder)]
        folded = stats(running.folder, "--folded", "-", "--by", "live")
    assert re.search(r"live bytes +~12\.\d MiB", total)
    assert re.search(r"RSS, by the kernel +1\d\.\d MiB", total)
    assert "keep_dense" not in total + folded.stdout
    for file in dead:
        assert re.search(rf"~3\d\.\d MiB  heap, pid \d+: {file}\n", listed)
        assert str(file) in folded.stderr
    assert sorted(moments) == ["ended", "ended", "running"]


def test_the_command_does_not_count_itself(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("large")
        same = {"LD_PRELOAD": str(shim), "MCXT_LIVE": str(subject.folder)}
        documents = json.loads(stats(subject.folder, "--json", env=same).stdout)
    assert [document["pid"] for document in documents] == [subject.pid]


def test_a_saved_folder_gives_the_same_total(beside_the_dead, tmp_path):
    with beside_the_dead() as (running, _):
        stats(running.folder, "--json", tmp_path / "saved.json")
    assert re.search(r"live bytes +~12\.\d MiB", stats(tmp_path / "saved.json").stdout)


def test_the_dead_are_never_added_up_but_a_lone_one_is_shown(beside_the_dead):
    with beside_the_dead() as (running, (dead,)):
        running.process.kill()
        running.process.wait()
        text = stats(running.folder).stdout
        assert text.startswith("No process is running.\n\nDead, and not counted: 2")
        assert "give the live file" in stats(running.folder, "--folded", "-", status=2).stderr
        dead.unlink()
        assert "keep_large" in stats(running.folder).stdout


def test_a_file_from_before_an_exec_is_not_a_dead_process(tmp_path):
    for tag in ("ffffffff", "00000000"):
        (tmp_path / f"mcxt-7-{tag}.live").write_bytes(made_ledger())
    assert len(snapshot(tmp_path)) == 1
    assert "now has" in stats(tmp_path / "mcxt-7-ffffffff.live").stderr


def test_an_exec_after_pruning_may_take_a_lower_tag(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("large")
        (current,) = subject.folder.iterdir()
        tag = (int(current.stem[-8:], 16) + 2) % (1 << 32)
        older = subject.folder / f"mcxt-{subject.pid}-{tag:08x}.live"
        older.write_bytes(made_ledger())
        os.utime(older, (0, 0))
        assert [document["moment"] for document in snapshot(subject.folder)] == ["running"]
        assert f"now has {current}" in stats(older).stderr


def test_a_process_that_is_just_starting_is_not_unreadable(tmp_path):
    with (tmp_path / "mcxt-7-00000000.live").open("wb") as file:
        file.truncate(4096)
        with open(file.name, "rb") as reader:
            try:
                lease.is_written(reader)
            except lease.NoAnswerError as error:
                pytest.skip(str(error))
        assert not read_live(str(tmp_path), False, Detail.TOTALS).left_out
    assert read_live(str(tmp_path), False, Detail.TOTALS).left_out


def test_a_child_that_has_exited_is_not_unreadable(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("fork")
        _, child = procfs.with_descendants(subject.pid)
        os.kill(child, signal.SIGKILL)
        while procfs.address_space(child):
            time.sleep(0.01)
        assert not read_live(str(subject.pid), True, Detail.TOTALS).left_out


def test_the_samples_of_the_dead_are_added_up_only_to_be_shown(beside_the_dead, monkeypatch):
    """With hundreds of them, that would take many seconds."""
    tallied = []
    tally = live_document.tally_arenas

    def noting(ledger, resident):
        tallied.extend([ledger.pid] if ledger.tiles else [])
        return tally(ledger, resident)

    monkeypatch.setattr(live_document, "tally_arenas", noting)
    with beside_the_dead() as (running, (dead,)):
        read_source(str(running.folder), False)
        counted = read_live(str(running.folder), False, Detail.SITES)
        assert set(tallied) == {running.pid}
        assert counted.dead[str(dead)]["arenas"] == []
        assert all(document["sites"][0]["id"] for document in snapshot(running.folder))


def test_pruning_removes_the_dead_alone(beside_the_dead):
    with beside_the_dead(2) as (running, dead):
        (running.folder / "notes.txt").write_text("kept")
        others = set(running.folder.iterdir()) - set(dead)
        lines = stats(running.folder, "--prune").stdout.splitlines()
        assert set(lines) == {f"removed {file}" for file in dead}
        assert set(running.folder.iterdir()) == others
        assert stats(running.folder, "--prune").stdout == ""


def test_a_process_that_cannot_be_seen_is_counted_and_keeps_its_file(beside_the_dead):
    with beside_the_dead() as (running, (dead,)):
        text = in_namespace(*COMMAND, running.folder).stdout
        assert re.search(r"live bytes +~12\.\d MiB", text)
        assert re.search(r"RSS, by the kernel +unknown", text)
        assert f"pid {running.pid}, policy auto, running" in text
        assert in_namespace(*COMMAND, running.folder, "--prune").stdout == f"removed {dead}\n"
        assert snapshot(running.pid)["moment"] == "running"


def test_on_an_overlay_nothing_is_pruned(shim, heap, tmp_path):
    """There the kernel grants a lease although the process runs."""
    script = """
        cd "$0" && mount -t tmpfs none . && cd "$0" && mkdir low up work top &&
        mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none top || exit 77
        shim=$1 heap=$2 && shift 2
        { echo large; until [ -e end ]; do sleep 0.05; done; } |
            MCXT_LIVE=top LD_PRELOAD=$shim "$heap" |
            { read -r _; "$@" top --prune; echo "status $?"; ls top; : >end; }
    """
    result = in_namespace("sh", "-c", script, tmp_path, shim, heap, *COMMAND)
    if result.returncode == 77:
        pytest.skip("an overlay cannot be mounted")
    assert re.fullmatch(r"status 2\nmcxt-\S+\.live\n", result.stdout)
    assert "cannot tell whether its process runs" in result.stderr


def test_pruning_keeps_what_may_not_be_a_dead_process_s_file(beside_the_dead):
    with beside_the_dead() as (running, (dead,)):
        target = dead.rename(running.folder / "evidence")
        link, foreign, new, old = (running.folder / f"mcxt-{n}-0.live" for n in range(4))
        link.symlink_to(target)
        foreign.write_text("something else")
        new.touch()
        old.touch()
        os.utime(old, (0, 0))
        os.utime(new, (1 << 33, 1 << 33))
        result = stats(running.folder, "--prune", status=2)
        assert all(file.exists() for file in (link, foreign, new))
    assert result.stdout == f"removed {old}\n"
    assert f"kept {link}: it is a link" in result.stderr
    assert f"kept {foreign}: it is not a MCXT_LIVE file" in result.stderr


def test_a_file_that_is_replaced_while_it_is_judged_stays(tmp_path, monkeypatch):
    path = tmp_path / "mcxt-7-00000000.live"
    path.write_bytes(made_ledger())

    def exec_meanwhile(_):
        path.unlink()
        path.write_bytes(b"the new program's")
        return False

    monkeypatch.setattr(lease, "is_written", exec_meanwhile)
    prune.prune(str(tmp_path))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the new program's"]


def test_what_a_fork_shares_is_counted_once(shim, heap, tmp_path):
    with watched(shim, heap) as subject:
        subject.take("dense", "pin", "fork", "fork", "fork")
        documents = snapshot(subject.folder)
        family = procfs.with_descendants(subject.pid)
        pss = sum(procfs.sizes(pid, "smaps_rollup")["Pss"] for pid in family)
        texts = [stats(subject.folder, *more).stdout for more in ([], ["--totals"])]
    analysis = analyse(documents)
    assert len(documents) == 4
    assert analysis.kernel_bytes == pytest.approx(pss, rel=0.03)
    assert analysis.total_bytes == pytest.approx(pss, rel=0.05)
    assert parts(analysis)["live"] == pytest.approx(34 * MIB, rel=0.1)
    assert analysis.sites[0].pinned_bytes == pytest.approx(14 * MIB, rel=0.25)
    assert analysis.sites_by_live[0].live_bytes == pytest.approx(32 * MIB, rel=0.1)
    for text in texts:
        (shown,) = re.findall(r"PSS, by the kernel +(\S+) MiB", text)
        assert float(shown) * MIB == pytest.approx(pss, rel=0.03)

    # One process is still counted by its RSS, and so are reports that have no PSS.
    assert analyse(documents[:1]).kernel_bytes == documents[0]["kernel"]["rss_bytes"]
    del documents[0]["kernel"]["pss_bytes"]
    (tmp_path / "older.json").write_text(json.dumps(documents))
    assert "counted once for each" in " ".join(stats(tmp_path / "older.json").stdout.split())
