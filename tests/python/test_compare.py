"""What mcxt compare measures, and how it treats the command."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from cells import OVERHEAD_MIB, assert_mib, figure


def test_peak_mean_and_settled(mcxt, hold):
    table = mcxt.table(hold, "map=64", "sleep=300", "map=16", "sleep=400")
    assert {name: row["Allocator"] for name, row in table.items()} == {
        "stock": "glibc",
        "mcxt-auto": "mcxt",
    }
    for row in table.values():
        assert_mib(row, "Peak RSS", 64)
        assert_mib(row, "Settled RSS", 16)
        assert 16 + OVERHEAD_MIB < figure(row, "Mean RSS") < 64


def test_peak_includes_a_spike_just_before_the_exit(mcxt, hold):
    assert_mib(mcxt.table(hold, "sleep=200", "map=200")["stock"], "Peak RSS", 199)


def test_peak_does_not_include_the_measuring_process(mcxt, hold):
    assert_mib(mcxt.table(hold, "sleep=200")["stock"], "Peak RSS", 0)


def test_shared_pages_count_once(mcxt, hold):
    assert_mib(mcxt.table(hold, "map=32", "fork", "fork", "sleep=400")["stock"], "Peak RSS", 32)


def test_private_pages_add_up(mcxt, hold):
    assert_mib(mcxt.table(hold, "fork", "map=32", "sleep=400")["stock"], "Peak RSS", 64)


def test_follows_a_daemon(mcxt, hold):
    row = mcxt.table(hold, "detach", "map=32", "spin=200", "sleep=200")["stock"]
    assert_mib(row, "Settled RSS", 32)
    assert figure(row, "CPU time") >= 0.2


@pytest.mark.parametrize("launcher", [[], ["timeout", "50"]], ids=["by RSS", "by PSS"])
def test_process_whose_main_thread_has_exited(mcxt, compile_c, launcher):
    table = mcxt.table(*launcher, compile_c("outlive_main.c", "outlive-main", "-pthread"))
    assert [row["Allocator"] for row in table.values()] == ["glibc", "mcxt"]
    for row in table.values():
        assert_mib(row, "Settled RSS", 32)


def test_page_faults_and_system_time(mcxt, hold):
    """Both are summed over the processes, of which one is an orphan."""
    few = mcxt.table(hold, "spin=200")["stock"]
    many = mcxt.table("sh", "-c", "(dd if=/dev/urandom of=/dev/null bs=64M count=1 &); " * 2)
    # Even huge pages take a fault each.
    assert figure(many["stock"], "Page faults") > figure(few, "Page faults") + 64
    assert figure(many["stock"], "System time") > figure(many["stock"], "CPU time") / 2


def test_children_that_nobody_waits_for_still_count(mcxt, hold):
    steps = ["map=64", "map=64", "spin=300", "sleep=500"]
    waited, ignored = (mcxt.table(hold, *first, *steps)["stock"] for first in ([], ["ignore"]))
    assert figure(ignored, "CPU time") >= 0.28
    assert figure(ignored, "Page faults") >= 0.9 * figure(waited, "Page faults")
    assert "SIGCHLD is ignored" in mcxt("compare", hold, "ignore", *steps).stdout
    assert "SIGCHLD" not in mcxt("compare", "timeout", 50, hold, *steps).stdout


def test_teardown_is_left_out_of_the_verdict_and_a_bare_limit(mcxt, hold):
    """Memory swings until the exit, and ends far higher under the shim."""
    swings = " ".join(["map=48 sleep=40 map=8 sleep=40"] * 8)
    line = f'[ "$MCXT_POLICY" ] && end=48; exec {hold} {swings} map=${{end-1}} sleep=100'
    result = mcxt("compare", "--fail-above", 3, "sh", "-c", line)
    assert result.returncode == 0
    assert result.stdout.count("(at exit)") == 2
    assert "settled" not in re.search("Against .*", result.stdout)[0]
    assert "Memory did not hold still before the exit" in result.stdout
    assert "the settled RSS of mcxt-auto is not checked, since memory" in result.stderr


def test_batch_job_that_holds_still_keeps_its_settled_figure(mcxt, hold):
    line = f'[ "$MCXT_POLICY" ] && end=48; exec {hold} map=48 map=${{end-8}} sleep=1200'
    result = mcxt("compare", "--fail-above", 3, "sh", "-c", line)
    assert result.returncode == 4
    assert "times the settled RSS" in result.stdout
    assert "the settled RSS of mcxt-auto is" in result.stderr


def test_contenders_take_turns(mcxt, tmp_path):
    log = tmp_path / "log"
    line = f"echo ${{MCXT_POLICY-stock}} >>{log}"
    table = mcxt.table("--runs", 2, "--policy", "slab", "--policy", "auto", "sh", "-c", line)
    assert list(table) == ["stock", "mcxt-auto", "mcxt-slab"]
    assert log.read_text().split() == ["stock", "auto", "slab"] * 2


def test_policy_all(mcxt):
    policies = ["auto", "aset", "generation", "slab", "bump", "jemalloc", "system"]
    assert list(mcxt.table("--policy", "all", "true")) == ["stock"] + [
        f"mcxt-{policy}" for policy in policies
    ]


@pytest.mark.parametrize("by_name", [False, True])
def test_clears_settings_and_allocators_only(mcxt, shim, other_malloc, tmp_path, by_name):
    log = tmp_path / "log"
    inherited = {
        "MCXT_RULES": "bump",
        "LD_LIBRARY_PATH": str(other_malloc.parent),
        "LD_PRELOAD": f"{other_malloc.name if by_name else other_malloc} libm.so.6",
    }
    line = f'echo "${{MCXT_RULES-unset}} ${{LD_PRELOAD##*/}}" >>{log}'
    result = mcxt("compare", "sh", "-c", line, env=inherited)
    assert log.read_text().splitlines() == ["unset libm.so.6", f"unset {shim.name}:libm.so.6"]
    assert "ignoring, from the environment: MCXT_RULES, " in result.stderr


@pytest.mark.parametrize("kind", ["pipe", "file"])
def test_every_run_gets_the_same_input(mcxt, tmp_path, kind):
    text = "".join(f"{number}\n" for number in range(100_000))
    command = ["--runs", 2, "sh", "-c", f"cat >>{tmp_path}/log"]
    if kind == "pipe":
        mcxt.table(*command, input=text)
    else:
        (tmp_path / "input").write_text("skipped" + text)
        with open(tmp_path / "input", "rb", buffering=0) as file:
            file.seek(len("skipped"))
            mcxt.table(*command, stdin=file)
    assert (tmp_path / "log").read_text() == text * 4


def test_input_that_never_ends(mcxt, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"first\n")
    mcxt.table("sh", "-c", f"head -n 1 >>{tmp_path}/log", stdin=reader)
    os.close(reader)
    os.close(writer)
    assert (tmp_path / "log").read_text() == "first\n" * 2


@pytest.mark.parametrize(
    ("ending", "failure"),
    [
        ("exit 4", "exited with status 4 instead of 0"),
        ("kill -SEGV $$", "was killed by SIGSEGV"),
        ("sh -c 'sleep 0.3; kill -ABRT $$' &", "was killed by SIGABRT"),
        ("sh -c 'sleep 0.3; exit 5' &", "exited with status 5 instead of 0"),
        ("sh -c 'sleep 0.3; kill -KILL $$' &", "was killed by SIGKILL"),
    ],
)
def test_failure_is_never_a_saving(mcxt, tmp_path, ending, failure):
    line = f'[ "$MCXT_POLICY" ] || exit 0; printf "oh\\033[2J" >&2; {ending}'
    result = mcxt("compare", "sh", "-c", line, cwd=tmp_path)
    assert result.returncode == 1
    assert result.stdout.count("failed") == 7
    assert result.stdout.endswith(f"\n\nFailed: mcxt-auto {failure}.\n")
    assert "its stderr: oh\\x1b[2J" in result.stderr


def test_same_nonzero_status_is_no_failure(mcxt):
    result = mcxt("compare", "false")
    assert result.returncode == 0
    assert "exits with status 1 under stock malloc" in result.stderr


def test_crash_under_stock_malloc_ends_the_comparison(mcxt, tmp_path):
    result = mcxt("compare", "sh", "-c", "echo run >>log; kill -SEGV $$", cwd=tmp_path)
    assert result.returncode == 1
    assert "Failed: stock was killed by SIGSEGV." in result.stdout
    assert (tmp_path / "log").read_text() == "run\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_keeps_finished_runs_and_leaves_no_process(mcxt, tmp_path, number):
    pid_file = tmp_path / "pid"
    stubborn_daemon = 'trap "" TERM; echo $$ >new; mv new pid; exec sleep 100'
    line = f"[ \"$MCXT_POLICY\" ] || exit 0; setsid sh -c '{stubborn_daemon}' & sleep 100"
    process = subprocess.Popen(
        mcxt.argv("compare", "sh", "-c", line),
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    while not pid_file.exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(number)
    output, _ = process.communicate(timeout=30)

    assert process.returncode == 128 + number
    assert "(1.00x)" in output
    assert not Path("/proc", pid_file.read_text().strip()).exists()


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("head -c 3000000 /dev/zero", None),
        ("head -c 3000000 /dev/zero; echo $MCXT_POLICY", "mcxt-auto wrote other output"),
        ("echo $$ >&2", None),
    ],
)
def test_same_output(mcxt, line, failure):
    result = mcxt("compare", "--same-output", "sh", "-c", line)
    assert result.returncode == (1 if failure else 0)
    assert (failure or "(1.00x)") in result.stdout
    assert mcxt("compare", "sh", "-c", line).returncode == 0


def test_output_that_varies_anyway_is_put_down_to_stock(mcxt):
    result = mcxt("compare", "--same-output", "--runs", 2, "sh", "-c", "echo $$")
    assert "Failed: stock wrote other output than the first run" in result.stdout


@pytest.mark.parametrize(
    ("limit", "status"), [("1.5", 4), ("peak=1.5x", 4), ("9", 0), ("wall=1000", 0)]
)
def test_fail_above(mcxt, hold, limit, status):
    line = f'[ "$MCXT_POLICY" ] && size=48; exec {hold} map=${{size-16}} sleep=250'
    result = mcxt("compare", "--fail-above", limit, "sh", "-c", line)
    assert result.returncode == status
    assert "Against stock" in result.stdout
    assert ("--fail-above: the peak RSS of mcxt-auto is 2." in result.stderr) == (status == 4)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_and_colour_on_a_terminal(mcxt, hold, no_color):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        mcxt.argv("compare", hold, "map=8", "sleep=300"),
        env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # which is how a terminal's output ends
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)

    assert process.wait() == 0
    assert re.search(rb"\r\x1b\[KRun 1 of 1, mcxt-auto: running, \d+ s, [\d.]+ MiB", screen)
    assert b"\r\x1b[K| Contender" in screen
    assert (b"\x1b[1mAgainst" in screen) == (not no_color)


def test_no_progress_or_colour_in_a_pipe(mcxt, hold):
    result = mcxt("compare", hold, "sleep=150")
    assert result.stderr == ""
    assert "\x1b" not in result.stdout
