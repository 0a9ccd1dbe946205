"""`mcxt stats` with --prometheus, --watch and --totals."""

import fcntl
import json
import os
import pty
import random
import re
import shlex
import shutil
import signal
import struct
import subprocess
import termios
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from conftest import ROOT
from stats_support import COMMAND, MIB, analysis_of, parts, snapshot, stats, watched

from mcxt_tool.errors import CommandError
from mcxt_tool.stats import screen
from mcxt_tool.stats.analysis import analyse
from mcxt_tool.stats.model import Frame, SiteRow
from mcxt_tool.stats.monitor import Status, stack_text
from mcxt_tool.stats.odometer import Odometer, Pages
from mcxt_tool.stats.snapshot import Detail, Reader

MANUAL = (ROOT / "docs/stats.md").read_text()


@pytest.fixture(scope="module")
def heap(compile_c):
    return compile_c("stats_heap.c", "heap", "-O1", "-pthread", "-Wl,--build-id")


def promtool(*arguments, **options):
    if shutil.which("promtool") is None:
        pytest.skip("needs promtool")
    result = subprocess.run(
        ["promtool", *arguments], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr


def series(text):
    """Each value, by its name and its labels after `source`."""
    found = re.findall(r'^(\w+)\{source="(?:[^"\\]|\\.)*",?(.*)\} (\d+)$', text, re.MULTILINE)
    return {f"{name} {labels}".strip(): int(value) for name, labels, value in found}


def metrics(*arguments):
    return series(stats(*arguments, "--prometheus", "-").stdout)


@contextmanager
def watching(*arguments, stdout=subprocess.PIPE, **options):
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, **options
    ) as watcher:
        # Otherwise a test would wait for ever for a line that does not come.
        limit = threading.Timer(60, watcher.kill)
        limit.start()
        try:
            yield watcher
        finally:
            limit.cancel()
            watcher.kill()


def wait_until(is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_metrics_are_those_of_the_report(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("threads", "transient", "transient", "pin")
        text = stats(subject.pid, "--prometheus", "-", "--top", 1).stdout
        analysis = analysis_of(subject.pid)
    found, site = series(text), analysis.sites[0]
    for part, size in parts(analysis).items():
        assert found[f'mcxt_part_bytes part="{part}"'] == size
    assert found["mcxt_resident_bytes"] == analysis.kernel_bytes
    assert found["mcxt_threads"] == 5
    assert found["mcxt_returned_bytes_total"] == analysis.totals.returned_bytes > 0
    assert found["mcxt_refaulted_bytes_total"] == analysis.totals.refaulted_bytes > 0
    (pinning,) = (name for name in found if name.startswith("mcxt_site_pinned_bytes"))
    assert f'site="{site.id}",stack="leave_survivors < main' in pinning
    assert found[pinning] == site.pinned_bytes
    assert 'source="heap"' in text
    promtool("check", "metrics", input=text)


def test_a_stranger_s_text_stays_in_its_label(shim, heap, tmp_path):
    program = shutil.copy(heap, tmp_path / os.fsdecode(b'a"} 1\nb\\\xff'))
    subprocess.run(["objcopy", "--redefine-sym", f'leave_survivors=c"\\{"d" * 999}', program])
    with watched(shim, program) as subject:
        subject.take("pin")
        text = stats(subject.pid, "--prometheus", "-").stdout
    assert r'source="a\"} 1\\nb\\' in text
    assert r'stack="c\"\\' + "d" * 57 + " < main" in text
    promtool("check", "metrics", input=text)


def test_a_folder_s_counters_do_not_fall_when_a_process_ends(shim, heap, tmp_path):
    file = tmp_path / "app.prom"

    def read(folder):
        stats(folder, "--prometheus", file)
        return series(file.read_text())

    def returned(subject):
        return snapshot(subject.pid)["pages"]["returned_bytes"]

    with watched(shim, heap, MCXT_DECAY=0) as stays:
        stays.take("transient")
        with watched(shim, heap, MCXT_DECAY=0, MCXT_LIVE=stays.folder) as goes:
            goes.take("transient")
            gone = returned(goes)
            assert read(stays.folder)["mcxt_returned_bytes_total"] == gone + returned(stays)
        stays.take("transient")
        found = read(stays.folder)
        assert found["mcxt_returned_bytes_total"] == gone + returned(stays)
        file.write_text("# mcxt-counters [[1, 2], 3]\n")
        assert read(stays.folder)["mcxt_returned_bytes_total"] == returned(stays)
    assert gone > 32 * MIB
    assert found['mcxt_processes state="running"'] == found['mcxt_processes state="dead"'] == 1


def test_a_process_that_is_unreadable_for_a_while_is_not_counted_twice(shim, heap, tmp_path):
    file = tmp_path / "app.prom"
    counts = []
    with watched(shim, heap, MCXT_DECAY=0) as subject:
        subject.take("transient")
        (live,) = subject.folder.iterdir()
        for magic in b"mcxtlive", b"damaged!", b"mcxtlive":
            with live.open("r+b") as header:
                header.write(magic)
            stats(subject.folder, "--prometheus", file)
            counts.append(series(file.read_text())["mcxt_returned_bytes_total"])
    assert counts[0] == counts[1] == counts[2] > 0


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        ("os::malloc(unsigned long, NativeCallStack const&)", "os::malloc"),
        ("(anonymous namespace)::Pool::grow(int) const", "(anonymous namespace)::Pool::grow"),
        ("Job::operator()(int)", "Job::operator()"),
    ],
)
def test_parameters_do_not_crowd_the_callers_out_of_a_stack(function, shown):
    frames = Frame(function, None, 0), Frame("main", None, 0)
    assert stack_text(SiteRow("1", frames, (), 0, 0, 0, 0, 0, False, None)) == f"{shown} < main"


def test_a_process_that_has_called_exec_counts_from_zero():
    odometer = Odometer(Pages(100, 50), {"7": Pages(30, 20)})
    document = {"pages": {"returned_bytes": 40, "refaulted_bytes": 5}}
    assert odometer.advanced({"7": document}).total == (140, 55)


def test_a_folder_where_nothing_runs_has_metrics_too(tmp_path):
    shutil.copy(ROOT / "tests/formats/v1.live", tmp_path / "mcxt-1-0.live")
    shutil.copy(ROOT / "tests/formats/stats-v1-running.json", tmp_path)
    (tmp_path / "mcxt-2-0.live").write_text("damaged")
    assert metrics(tmp_path) == {
        'mcxt_processes state="running"': 0,
        'mcxt_processes state="dead"': 1,
        'mcxt_processes state="unreadable"': 1,
        "mcxt_returned_bytes_total": 0,
        "mcxt_refaulted_bytes_total": 0,
    }


@pytest.mark.parametrize(
    ("steps", "policy"),
    [
        ("threads odd large pin map transient", "auto"),
        ("dense large untouched", "auto"),
        ("dense large", "jemalloc"),
    ],
)
def test_the_totals_alone_agree_with_a_full_reading(shim, heap, steps, policy):
    with watched(shim, heap, MCXT_POLICY=policy) as subject:
        subject.take(*steps.split())
        full = analysis_of(subject.pid)
        brief = analyse([Reader(Detail.TOTALS).of_process(subject.pid)])
        text = stats(subject.pid, "--totals").stdout
        assert not any("site" in name for name in metrics(subject.pid, "--totals"))
    assert parts(brief) == pytest.approx(parts(full), abs=0.03 * full.kernel_bytes)
    assert brief.totals == full.totals
    assert "free space in pinned pages" in text
    assert "Sites" not in text


def test_the_totals_leave_out_pages_that_were_only_read(shim, heap):
    """They must not be taken for the memory that is not heap, of which a JVM has plenty."""
    with watched(shim, heap) as subject:
        subject.take("untouched", "map")
        found = metrics(subject.pid, "--totals")
    assert found['mcxt_part_bytes part="live"'] < MIB
    assert found['mcxt_part_bytes part="anonymous"'] >= 15 * MIB


def test_the_totals_of_an_older_file_come_from_its_samples():
    old = ROOT / "tests/formats/v1.live"
    assert stats(old, "--totals").stdout.split("\n\n")[1] == stats(old).stdout.split("\n\n")[1]


def test_damage_to_the_totals_gives_a_result_or_a_message(shim, heap, tmp_path):
    with watched(shim, heap) as subject:
        subject.take("large", "pin")
        with subject.kill().open("rb") as file:
            (used,) = struct.unpack("<16xQ", file.read(24))
            file.seek(0)
            whole = file.read(used)
    targets = [index for index in range(used) if any(whole[max(index - 7, 0) : index + 1])]
    chance, results = random.Random(1), 0
    for _ in range(100):
        content = bytearray(whole)
        for index in chance.sample(targets, 100):
            content[index] = chance.choice([0, 1, 255])
        (tmp_path / "damaged").write_bytes(content)
        with (tmp_path / "damaged").open("rb") as file, suppress(CommandError):
            results += analyse([Reader(Detail.TOTALS).of_file(file, "it")]).total_bytes > 0
    assert results > 0


def test_rates_are_by_the_second(shim, heap, capsys):
    with watched(shim, heap) as subject:
        subject.take("large")
        before = Status("it", 10, analysis_of(subject.pid), None, Odometer(), 0, [])
        subject.take("large")
        after = Status(
            "it", 14, analysis_of(subject.pid), None, Odometer(Pages(8 * MIB, MIB)), 0, []
        )
    screen.show(after, before, None)
    text = capsys.readouterr().out
    assert re.search(r"live bytes +~24.0 MiB +\+3.0 MiB", text)
    assert re.search(r"returned to the kernel +~8.0 MiB +\+2.0 MiB", text)
    assert re.search(r"faulted in again +~1.0 MiB +\+256.0 KiB", text)


def test_a_watch_follows_a_process_to_its_end(shim, heap):
    with watched(shim, heap) as subject:
        subject.take("pin")
        with watching(subject.pid, "--watch", "--interval", 0.1) as watcher:
            assert any("leave_survivors < main" in line for line in watcher.stdout)
            subject.take("large")
            assert any(re.search(r"live bytes +~1[34]\.", line) for line in watcher.stdout)
            subject.finish()
            rest, errors = watcher.communicate(timeout=60)
    assert (watcher.returncode, errors) == (0, f"mcxt: process {subject.pid} has ended\n")
    assert "\x1b" not in rest


def test_the_last_metrics_of_a_process_say_that_it_has_ended(shim, heap, tmp_path):
    file = tmp_path / "app.prom"
    with watched(shim, heap) as subject:
        subject.take("pin")
        with watching(subject.pid, "--watch", "--interval", 0.1, "--prometheus", file) as watcher:
            wait_until(file.exists)
            subject.finish()
            assert watcher.wait(60) == 0
    assert 'mcxt_processes{source="heap",state="running"} 0' in file.read_text()
    assert "mcxt_part_bytes" not in file.read_text()


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def next_screen(terminal):
    text = ""
    while not text.endswith(screen.ERASE_BELOW):
        text += os.read(terminal, 1).decode()
    return re.sub(r"\x1b\[[?\d]*\w", "", text.split(screen.HOME)[1]).splitlines()


def test_on_a_terminal_a_reading_fits_and_is_drawn_again_at_a_resize(shim, heap):
    ours, theirs = pty.openpty()
    resize(ours, 8, 40)
    with watched(shim, heap) as subject:
        subject.take("pin")
        arguments = subject.folder, "--watch", "--interval", 3600
        stale = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
        with watching(*arguments, stdout=theirs, env=stale) as watcher:
            os.close(theirs)
            small = next_screen(ours)
            resize(ours, 40, 100)
            watcher.send_signal(signal.SIGWINCH)
            large = next_screen(ours)
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait(60) == 130
    os.close(ours)
    assert len(small) == 7
    assert max(map(len, small)) == 40
    assert "heap, pid" in small[0]
    assert re.fullmatch(r"  RSS, by the k +\d+\.\d MiB", small[2])
    assert small[-1] == f"and {len(large) - 6} more lines"
    assert any("leave_survivors < main" in line for line in large)


def test_a_watch_outlasts_its_folder(tmp_path):
    folder = tmp_path / "heap"
    folder.mkdir()
    shutil.copy(ROOT / "tests/formats/v1.live", folder / "mcxt-1-0.live")
    with watching(folder, "--watch", "--interval", 0.1) as watcher:
        assert watcher.stdout.readline().endswith("no running processes; 1 dead, not counted\n")
        folder.rename(tmp_path / "gone")
        assert any(line.endswith("no running processes\n") for line in watcher.stdout)


def test_the_manual_s_sidecar(shim, heap, tmp_path):
    (command,) = re.findall(r"^    mcxt stats (.* --prometheus .*)$", MANUAL, re.MULTILINE)
    _, *options, _ = shlex.split(command)
    file = tmp_path / "app.prom"
    with watched(shim, heap) as subject:
        subject.take("pin")
        with watching(subject.folder, *options, file, "--interval", 0.1) as sidecar:
            wait_until(file.exists)
            text = file.read_text()
            subject.finish()
            wait_until(lambda: series(file.read_text())['mcxt_processes state="running"'] == 0)
            sidecar.terminate()
            assert sidecar.communicate(timeout=60) == ("", "")
    assert sidecar.returncode == 143
    assert "leave_survivors" in text
    promtool("check", "metrics", input=text)


def test_the_manual_s_alerts_fire_for_the_service_that_needs_them(tmp_path):
    (rules,) = re.findall(r"^```yaml\n(groups:.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    (tmp_path / "rules.yml").write_text(rules)
    # Resident, pinned, and faulted in again each minute, in MiB.
    services = {"pins": (1000, 500, 0), "faults": (1000, 0, 9000), "small": (100, 50, 600)}
    inputs = [
        {"series": f'{name}source="{source}"}}', "values": values}
        for source, (resident, pinned, faulted) in services.items()
        for name, values in (
            ("mcxt_resident_bytes{", f"{resident * MIB}+0x90"),
            ('mcxt_part_bytes{part="pinned",', f"{pinned * MIB}+0x90"),
            ("mcxt_refaulted_bytes_total{", f"0+{faulted * MIB}x90"),
        )
    ]
    expected = [
        {"labels": '{alertname="McxtPinnedMemory",source="pins"}', "value": 1},
        {"labels": '{alertname="McxtRefaults",source="faults"}', "value": 1},
    ]
    firing = 'count by (alertname, source) (ALERTS{alertstate="firing"})'
    check = {"expr": firing, "eval_time": "80m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    promtool("test", "rules", "test.yml", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent --watch", "--watch needs a process ID or a folder"),
        ("absent --prometheus out", "--prometheus needs a process ID or a folder"),
        ("1 --prune", "--prune needs a folder"),
        (". --prune --prometheus out", "--prune does not go with --prometheus"),
        (". --totals --json out", "--totals does not go with --json"),
        (". --watch --html out", "--watch does not go with --html"),
        (". --interval 5", "--interval needs --watch"),
        (". --watch --interval nan", "not a number of seconds"),
        (". --watch --prometheus -", "give --prometheus a file"),
        (". --prometheus out --top 0", "a --top of 1 to 50"),
        (". --prometheus absent/out", "its folder does not exist"),
        (f"{1 << 30} --watch", "there is no process"),
    ],
)
def test_bad_usage_writes_nothing(tmp_path, arguments, cause):
    assert cause in stats(*arguments.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
