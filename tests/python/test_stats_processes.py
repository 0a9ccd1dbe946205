"""`mcxt stats` on real processes, whose heaps are known."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from stats_support import MIB, analysis_of, functions, parts, site_in, snapshot, stats, watched

from mcxt_tool import procfs
from mcxt_tool.stats.analysis import analyse
from mcxt_tool.stats.snapshot import of_processes

ONE_ARENA = "aset arena=all"
PYTHON_STEPS = "import sys\nfor line in sys.stdin: exec(line); print('done', flush=True)"


@pytest.fixture(scope="module")
def heap(compile_c):
    return compile_c("stats_heap.c", "heap", "-O1", "-g", "-pthread", "-Wl,--build-id")


def mib(size, within=0.1):
    return pytest.approx(size * MIB, rel=within)


def assert_adds_up(analysis):
    assert analysis.total_bytes == pytest.approx(analysis.kernel_bytes, rel=0.05)


def assert_survivors_rank_first(analysis):
    first = analysis.sites[0]
    assert "leave_survivors" in functions(first)
    assert first.pinned_bytes == mib(14, 0.25)
    assert first.live_bytes == mib(2, 0.3)
    assert first.is_estimate
    assert "keep_dense" in functions(analysis.sites_by_live[0])
    assert analysis.sites_by_live[0].requested_bytes == mib(32)


@pytest.mark.parametrize("rules", [None, ONE_ARENA])
def test_the_pinning_site_ranks_first_in_a_process_and_after_a_kill(shim, heap, rules):
    with watched(shim, heap, MCXT_RULES=rules) as subject:
        subject.take("dense", "transient", "pin")
        assert_survivors_rank_first(analysis_of(subject.pid))
        assert snapshot(next(subject.folder.iterdir()))["moment"] == "running"
        document = snapshot(subject.kill())
    assert (document["moment"], document["kernel"]) == ("ended", None)
    assert_survivors_rank_first(analyse([document]))


@pytest.mark.parametrize("rules", [None, ONE_ARENA])
def test_the_pinning_site_ranks_first_in_an_exit_report(shim, heap, rules, tmp_path):
    report = tmp_path / "heap.json"
    with watched(shim, heap, MCXT_RULES=rules, MCXT_LIVE=None, MCXT_STATS=report) as subject:
        subject.take("dense", "transient", "pin")
        subject.finish()
    analysis = analysis_of(report)
    assert_survivors_rank_first(analysis)
    assert_adds_up(analysis)
    assert "leave_survivors" in stats(report, "--by", "pinned", "--top", 1).stdout


def test_a_live_file_gives_the_document_of_an_exit_report(shim, heap, tmp_path):
    report = tmp_path / "heap.json"
    with watched(shim, heap, MCXT_STATS=report, MCXT_RULES="slab fn=keep_dense") as subject:
        subject.take("dense", "large")
        live = snapshot(subject.pid)
        subject.finish()
    final = json.loads(report.read_text())

    def shape(value):
        if isinstance(value, list):
            return shape(max(value, key=lambda item: len(json.dumps(item)), default=None))
        return (
            {key: shape(item) for key, item in value.items()} if isinstance(value, dict) else None
        )

    del live["kernel"]["pss_bytes"], live["kernel"]["anonymous_pss_bytes"]
    assert shape(live) == shape(final)
    for member in ("pid", "program", "policy", "check", "rules", "is_complete", "frees"):
        assert live[member] == final[member]
    assert live["served"]["slab"] == final["served"]["slab"]
    assert live["heap"]["live_bytes"] == pytest.approx(final["heap"]["live_bytes"], rel=0.02)


def test_each_part_is_what_a_threaded_program_holds(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("threads", "odd", "large", "pin", "map")
        analysis = analysis_of(subject.pid)
        assert analysis.kernel_bytes == procfs.sizes(subject.pid, "smaps_rollup")["Rss"]
    sizes = parts(analysis)
    assert_adds_up(analysis)
    assert sizes["live"] == mib(32 + 8 + 12 + 2, 0.05)
    assert 3 * MIB < sizes["overhead"] < 8 * MIB
    assert sizes["pinned"] == mib(14, 0.2)
    assert sizes["anonymous"] == mib(16, 0.2)
    large = site_in(analysis, "keep_large")
    assert (large.chunks, large.requested_bytes, large.is_estimate) == (3, 12 * MIB, False)


def test_what_was_never_written_is_not_rss(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("dense", "untouched")
        analysis = analysis_of(subject.pid)
    assert_adds_up(analysis)
    assert parts(analysis)["live"] == mib(32)
    assert analysis.untouched_bytes == mib(256, 0.02)
    assert any("not resident" in note for note in analysis.notes)


def test_jemalloc_has_its_share(shim, heap):
    with watched(shim, heap, MCXT_POLICY="jemalloc") as subject:
        subject.take("dense")
        running = analysis_of(subject.pid)
        ended = analysis_of(subject.kill())
    if running.processes[0].policy != "jemalloc":
        pytest.skip("built without jemalloc")
    assert_adds_up(running)
    assert parts(running)["jemalloc"] == mib(33, 0.15)
    assert parts(running)["anonymous"] < 3 * MIB
    assert parts(ended)["jemalloc"] == mib(32)


def test_python(shim):
    with watched(shim, sys.executable, "-c", PYTHON_STEPS, PYTHONMALLOC="malloc") as subject:
        subject.take("pass")
        before = parts(analysis_of(subject.pid))
        subject.take("kept = [b'x' * (967 + i % 2) for i in range(40_000)]")
        full = analysis_of(subject.pid)
        subject.take("kept = kept[::2]")
        halved = analysis_of(subject.pid)
    assert_adds_up(full)
    assert_adds_up(halved)
    assert parts(full)["live"] - before["live"] == pytest.approx(40_000_000, rel=0.05)
    assert parts(full)["anonymous"] < before["anonymous"] + 2 * MIB
    assert parts(halved)["live"] - before["live"] == pytest.approx(20_000_000, rel=0.1)
    assert halved.sites[0].pinned_bytes == pytest.approx(20_000_000, rel=0.2)


def test_redis(shim, tmp_path):
    socket = tmp_path / "socket"
    server = ["redis-server", "--port", 0, "--unixsocket", socket, "--enable-debug-command", "yes"]

    def ask(*words):
        return subprocess.check_output(["redis-cli", "-s", socket, *words], text=True)

    with watched(shim, *server, "--dir", tmp_path, "--save", "") as subject:
        assert any("ready to accept" in line.lower() for line in subject.process.stdout)
        ask("debug", "populate", "100000", "key", "300")
        used = int(ask("info", "memory").partition("used_memory:")[2].split()[0])
        analysis = analysis_of(subject.pid)
    sizes = parts(analysis)
    assert_adds_up(analysis)
    assert sizes["live"] + sizes["overhead"] == pytest.approx(used, rel=0.1)
    assert sizes["anonymous"] < 0.15 * used


@pytest.mark.parametrize("rules", [None, ONE_ARENA])
def test_each_rule_selects_its_site(shim, heap, rules):
    def run(rules):
        with watched(shim, heap, MCXT_RULES=rules) as subject:
            subject.take("dense", "pin", "large")
            return snapshot(subject.pid)

    sites = [site for site in analyse([run(rules)]).sites if site.live_bytes > MIB]
    assert len(sites) == 3
    again = run(";".join(f"{site.rule} arena=a{site.id}" for site in sites))
    assert [rule["matched"] for rule in again["rules"]] == [True] * 3
    moved = {site.id: site for site in analyse([again]).sites}
    for site in sites:
        assert moved[site.id].arenas[0].startswith(f"a{site.id} ")


def test_a_diff_shows_what_grew(shim, heap, tmp_path):
    with watched(shim, heap) as subject:
        subject.take("dense")
        stats(subject.pid, "--json", tmp_path / "before.json")
        subject.take("large")
        text = stats(subject.pid, "--diff", tmp_path / "before.json", "--by", "live").stdout
    assert "keep_large" in text
    assert "+12.0 MiB" in text
    assert "keep_dense" not in text


def test_a_busy_process_can_be_read(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("dense", "busy")
        for _ in range(5):
            analysis = analyse(of_processes([subject.pid]))
            assert site_in(analysis, "keep_dense").requested_bytes == mib(32)


def test_children(shim, heap, tmp_path):
    with watched(shim, heap) as subject:
        subject.take("dense", "fork", "large")
        parent, child = snapshot(subject.pid, "--children")
        assert len(snapshot(subject.folder)) == 2
        stats(subject.pid, "--children", "--json", tmp_path / "family.json")
    assert parent["pid"] == subject.pid != child["pid"]
    assert child["heap"]["held_bytes"] - parent["heap"]["held_bytes"] == mib(12)
    assert "PSS, by the kernel" in stats(tmp_path / "family.json").stdout


def test_children_below_a_wrapper_that_has_no_shim(shim, heap):
    script = 'LD_PRELOAD="$0" "$1"; :'
    with watched(None, "sh", "-c", script, shim, heap) as subject:
        subject.take("large")
        result = stats(subject.pid, "--children")
    assert "keep_large" in result.stdout
    assert f"left out: the shim does not serve process {subject.pid}" in result.stderr


def test_from_outside_a_container(shim, heap):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if subprocess.run(
        [*unshare, "mount", "-t", "tmpfs", "none", "/dev/shm"], check=False
    ).returncode:
        pytest.skip("namespaces are not permitted")
    # Neither the live file nor the program has a path outside.
    script = 'mount -t tmpfs none "$2" && cp "$1" "$2/inside" && LD_PRELOAD="$0" exec "$2/inside"'
    with watched(None, *unshare, "sh", "-c", script, shim, heap, "{folder}") as subject:
        subject.take("dense", "transient", "pin")
        assert not list(subject.folder.iterdir())
        _, pid = procfs.with_descendants(subject.pid)
        assert procfs.own_pid(pid) == 1
        analysis = analysis_of(pid)
    assert analysis.processes[0].pid == pid
    assert_survivors_rank_first(analysis)
    assert_adds_up(analysis)


def test_a_copy_of_a_live_file_is_not_taken_for_the_process(shim, heap, tmp_path):
    with watched(shim, heap) as subject:
        subject.take("large")
        (file,) = subject.folder.iterdir()
        subprocess.run(["cp", "--sparse=always", file, tmp_path], check=True)
        assert snapshot(tmp_path / file.name)["moment"] == "ended"


def test_only_processes_with_live_files_give_snapshots(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("large")
        documents = of_processes([os.getpid(), subject.pid, 1 << 30])
    assert [document["pid"] for document in documents] == [subject.pid]


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"MCXT_LIVE": None}, 1, "restart it with MCXT_LIVE=/dev/shm"),
        ({"MCXT_LIVE": "/no/such/folder"}, 1, "although MCXT_LIVE is /no/such/folder"),
        ({"MCXT_LIVE": None, "MCXT_POLICY": "system"}, 3, "passes its calls on"),
        ({"LD_PRELOAD": None}, 3, "it is not loaded there"),
    ],
)
def test_without_a_live_file_it_says_how_to_see_more(shim, heap, settings, status, message):
    with watched(shim, heap, **settings) as subject:
        subject.take("large")
        result = stats(subject.pid, status=status)
    assert ("the shim serves" if status == 1 else "the shim does not serve") in result.stderr
    assert message in result.stderr


def test_a_shim_under_another_name_is_recognised(shim, heap, tmp_path):
    with watched(shutil.copy(shim, tmp_path / "liba.so"), heap, MCXT_LIVE=None) as subject:
        subject.take("nothing")
        assert "the shim serves" in stats(subject.pid, status=1).stderr


def test_a_shim_that_is_loaded_may_still_not_serve(shim, heap, other_malloc):
    with watched(f"{other_malloc}:{shim}", heap, MCXT_LIVE=None) as subject:
        subject.take("nothing")
        assert "libother.so" in stats(subject.pid, status=3).stderr


def test_a_static_program_is_named_as_such(shim, compile_c):
    with watched(shim, compile_c("stats_heap.c", "static", "-static", "-pthread")) as subject:
        subject.take("nothing")
        assert "statically linked" in stats(subject.pid, status=3).stderr


def test_a_process_that_has_ended():
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "it has ended" in stats(zombie.pid, status=2).stderr
    assert "there is no process" in stats(1 << 30, status=2).stderr
