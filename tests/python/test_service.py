"""mcxt compare on servers: each listens on a Unix socket in the test's own folder."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from cells import assert_mib, figure

SERVE = ["./server", "serve", "socket"]
ASK = "./server ask socket"
READY = ["--ready", f"{ASK} ping", "--settle", "0"]
ON_SHIM = '[ "$COMPARE_CONTENDER" = mcxt-auto ]'


@pytest.fixture(scope="session")
def server(compile_c):
    return compile_c("server.c", "server")


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == folder and int(link.parent.name) != os.getpid():
                found.append(int(link.parent.name))
    return found


@pytest.fixture(autouse=True)
def _in_a_folder_where_no_process_may_remain(server, tmp_path, monkeypatch):
    (tmp_path / "server").symlink_to(server)
    monkeypatch.chdir(tmp_path)
    yield
    left = processes_in(tmp_path)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert left == []


def contenders():
    return json.loads(Path("out.json").read_text())["contenders"]


def assert_failed(result, cause):
    assert result.returncode == 1
    assert f"Failed: {cause}" in result.stdout


@pytest.mark.parametrize("style", [[], ["daemon"]])
def test_ready_load_settle_and_stop(mcxt, style):
    load = f"{ASK} hold=64; sleep 0.1; {ASK} hold=16"
    options = [*READY, "--load", load, "--settle", 0.2, "--json", "out.json"]
    table = mcxt.table(*options, *SERVE, "slow", *style)
    assert [row["Allocator"] for row in table.values()] == ["glibc", "mcxt"]
    for row in table.values():
        assert_mib(row, "Peak RSS", 64)
        assert_mib(row, "Settled RSS", 16)
    assert not Path("socket").exists()

    (run,) = contenders()[0]["runs"]
    lengths = {each["name"]: each["end_seconds"] - each["start_seconds"] for each in run["phases"]}
    assert list(lengths) == ["ready", "load", "settle"]
    assert lengths["ready"] > 0.2
    assert lengths["settle"] >= 0.2
    assert run["wall_seconds"] == pytest.approx(lengths["load"], abs=1e-5)


def test_preforked_workers_share_pages(mcxt):
    assert_mib(mcxt.table(*READY, *SERVE, "prefork", "daemon")["stock"], "Settled RSS", 32)


def test_duration(mcxt):
    row = mcxt.table("--duration", 0.3, "--settle", 0, "sleep", 100)["mcxt-auto"]
    assert 0.3 <= figure(row, "Wall time") < 20


def test_load_is_not_preloaded_or_measured(mcxt, hold):
    orphans = f"({hold} map=64 sleep=200 &); {hold} detach map=64 sleep=200"
    load = f'echo "$COMPARE_CONTENDER $LD_PRELOAD" >>log; {orphans}; {hold} spin=300'
    for row in mcxt.table(*READY, "--load", load, *SERVE, env={"LD_PRELOAD": mcxt.shim}).values():
        assert_mib(row, "Peak RSS", 0)
        assert figure(row, "CPU time") < 0.2
    assert Path("log").read_text() == "stock \nmcxt-auto \n"


def test_what_the_load_leaves_running_is_stopped(mcxt):
    result = mcxt("compare", *READY, "--load", "setsid sleep 100 &", *SERVE)
    assert result.returncode == 0
    assert "--load left processes running" in result.stdout


def test_shutdown_does_not_count_as_memory(mcxt, hold):
    line = f"trap '{hold} map=64 sleep=50; exit' TERM; touch up; sleep 100 & wait"
    table = mcxt.table("--ready", "rm up", "--settle", 0, "sh", "-c", line)
    assert_mib(table["stock"], "Peak RSS", 0)


def test_master_is_asked_before_its_workers(mcxt):
    worker = "trap 'echo worker >>log; exit' TERM; touch up; sleep 100 & wait"
    line = f"trap 'sleep 0.1; echo master >>log; exit' TERM; ({worker}) & wait"
    mcxt.table("--ready", "rm up", "--settle", 0, "sh", "-c", line)
    assert Path("log").read_text().split() == ["master", "worker"] * 2


def test_server_that_ignores_sigterm(mcxt):
    result = mcxt("compare", *READY, "--stop-timeout", 0.2, *SERVE, "stubborn")
    assert result.returncode == 0
    assert "had not stopped 0.2 s after SIGTERM" in result.stdout


def test_server_that_hangs_at_the_stop_only_on_the_shim(mcxt):
    line = f"exec {' '.join(SERVE)} ${{MCXT_POLICY+stubborn}}"
    result = mcxt("compare", *READY, "--stop-timeout", 1, "sh", "-c", line)
    assert_failed(result, "mcxt-auto had to be killed, unlike the first run")


def test_crash_at_the_stop(mcxt):
    line = "trap '[ $MCXT_POLICY ] && kill -SEGV $$; exit 0' TERM; touch up; sleep 100 & wait"
    result = mcxt("compare", "--ready", "rm up", "--settle", 0, "sh", "-c", line)
    assert_failed(result, "mcxt-auto was killed by SIGSEGV while stopping")


@pytest.mark.parametrize(
    ("style", "request_", "failure"),
    [
        ([], "crash", "was killed by SIGSEGV"),
        ([], "exit=0", "ended by itself"),
        (["daemon"], "crash", "had a process that was killed by SIGSEGV"),
        (["daemon"], "exit=3", "exited with status 3"),
    ],
)
def test_server_that_dies_under_load(mcxt, style, request_, failure):
    load = f"if {ON_SHIM}; then sleep 0.1; {ASK} {request_}; sleep 100; fi"
    result = mcxt("compare", *READY, "--load", load, *SERVE, *style)
    assert_failed(result, f"mcxt-auto {failure} while under load")
    assert result.stdout.count("failed") == 7


@pytest.mark.skipif(
    [int(part) for part in os.uname().release.split(".")[:2]] < [6, 15],
    reason="the kernel forgets the status of a reaped process",
)
def test_worker_that_crashes_and_is_replaced(mcxt):
    load = f"if {ON_SHIM}; then sleep 0.2; {ASK} crash; sleep 100; fi"
    result = mcxt("compare", *READY, "--load", load, *SERVE, "prefork")
    assert_failed(result, "mcxt-auto had a process that was killed by SIGSEGV")


def test_worker_that_is_missing_gets_a_note(mcxt):
    line = f'[ "$MCXT_POLICY" ] || sleep 100 & exec {" ".join(SERVE)}'
    assert (
        "fewer processes than stock, 1 against" in mcxt("compare", *READY, "sh", "-c", line).stdout
    )


@pytest.mark.parametrize("probe", ["echo refused; false", "sleep 100"])
def test_never_ready(mcxt, probe):
    result = mcxt(
        "compare", "--ready", probe, "--ready-timeout", 0.3, "--load", "touch ran", *SERVE
    )
    assert_failed(result, "stock was not ready after 0.3 s")
    assert ("--ready: refused" in result.stderr) == ("refused" in probe)
    assert not Path("ran").exists()


def test_server_that_cannot_start_is_quoted(mcxt):
    result = mcxt("compare", *READY, "sh", "-c", "echo bad configuration; exit 1")
    assert_failed(result, "stock exited with status 1 while starting")
    assert "its output: bad configuration" in result.stderr


def test_load_that_fails(mcxt):
    result = mcxt("compare", *READY, "--load", f"! {ON_SHIM} || ! echo 7 errors", *SERVE)
    assert_failed(result, "mcxt-auto had a load that exited with status 1.")
    assert "--load: 7 errors" in result.stderr


def test_load_that_hangs(mcxt):
    result = mcxt("compare", *READY, "--load", "sleep 100", "--load-timeout", 0.2, *SERVE)
    assert_failed(result, "stock had not finished its load after 0.2 s")


def test_same_output_is_that_of_the_load(mcxt):
    server = ["sh", "-c", f"echo $$; exec {' '.join(SERVE)}"]
    mcxt.table(*READY, "--same-output", "--load", f"{ASK} same", *server)
    result = mcxt(
        "compare", *READY, "--same-output", "--load", f"{ASK} $COMPARE_CONTENDER", *server
    )
    assert_failed(result, "mcxt-auto wrote other output")


def test_load_does_not_go_to_another_server_that_has_the_port(mcxt):
    options = ["--ready", "true", "--load", "touch ran"]
    result = mcxt("compare", *options, "sh", "-c", "sleep 0.1; echo Address already in use; exit 1")
    assert_failed(result, "stock exited with status 1 while starting")
    assert "another server may be answering" in result.stderr
    assert not Path("ran").exists()


def test_waits_for_a_port_that_the_last_run_left_in_use(mcxt, script):
    """The test holds the port after the first run, in place of the kernel's minute of TIME_WAIT."""
    program = script(
        "import os, socket, time\n"
        "with open('starts', 'a') as log: log.write('.')\n"
        "listener = socket.socket()\n"
        "if 'MCXT_POLICY' in os.environ: listener.bind(('127.0.0.1', int(os.environ['PORT'])))\n"
        "open('up', 'w'); time.sleep(100)\n"
    )
    starts = Path("starts")
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        process = subprocess.Popen(
            mcxt.argv("compare", "--ready", "rm up", "--settle", 0, sys.executable, program),
            env={**os.environ, "PORT": str(holder.getsockname()[1])},
            stdin=subprocess.DEVNULL,
        )
        while process.poll() is None and (not starts.exists() or starts.stat().st_size < 3):
            time.sleep(0.01)
    assert process.wait(timeout=60) == 0


@pytest.mark.parametrize("phase", ["ready", "load", "settle", "stop"])
def test_ctrl_c_in_each_phase(mcxt, phase):
    """The third run is interrupted, so that one of each contender has finished."""
    third = "[ $(wc -l <starts) = 3 ]"
    hang = {phase: f"if {third}; then setsid sleep 100 & touch now; sleep 100; fi;"}
    mark = f"if {third}; then touch now; fi" if phase == "settle" else ""
    process = subprocess.Popen(
        mcxt.argv(
            "compare",
            *["--runs", 2, "--json", "out.json", "--stop-timeout", 100],
            *["--ready", f"{hang.get('ready', '')} rm up"],
            *["--load", f"{hang.get('load', ':;')} {mark}"],
            *["--settle", 0.7 if phase == "settle" else 0],
            *["sh", "-c"],
            f"trap '{hang.get('stop', '')} exit 0' TERM; echo >>starts; touch up; sleep 100 & wait",
        ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    while not Path("now").exists() and process.poll() is None:
        time.sleep(0.01)
    time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate(timeout=30)

    assert process.returncode == 130
    assert "Against stock" in output
    assert "Interrupted" in output
    assert [len(each["runs"]) for each in contenders()] == [1, 1]


@pytest.mark.parametrize(("style", "processes"), [("plain", 1), ("prefork", 3), ("nobody", 1)])
def test_shim_reports_at_the_settled_moment(mcxt, style, processes):
    if style == "nobody" and os.getuid() != 0:
        pytest.skip("needs root")
    line = f'echo "$MCXT_LIVE" >folder; exec {" ".join(SERVE)} {style}'
    mcxt.table(*READY, "--settle", 0.2, "--json", "out.json", "sh", "-c", line)
    stock, shim = contenders()
    assert stock["reports"] == []
    assert [(each["program"], each["moment"]) for each in shim["reports"]] == [
        ("server", "running")
    ] * processes
    assert not Path(Path("folder").read_text().strip()).parent.exists()


def test_other_failures_are_not_put_down_to_the_port(mcxt):
    line = f"echo >>starts; echo Address already in use; exec {' '.join(SERVE)}"
    result = mcxt("compare", *READY, "--load", f"! {ON_SHIM} || {ASK} exit=1", "sh", "-c", line)
    assert_failed(result, "mcxt-auto exited with status 1 while under load")
    assert Path("starts").read_text() == "\n\n"


@pytest.mark.parametrize("peer", [[], ["--with", "jemalloc"], ["--with", "jemalloc-tuned"]])
def test_too_short_a_rest_for_jemalloc_is_told(mcxt, peer):
    output = mcxt("compare", *READY, *peer, *SERVE).stdout
    assert ("use --settle 11" in output) == ("jemalloc" in peer)


POOL = "./server stay socket" + " hold=8" * 6 + " last"
IDLE = ["--idle-after", "last: done"]


@pytest.mark.parametrize("load", [POOL, f"{POOL} &", f"{POOL} >&2"])
def test_idle_clients_stay_connected_while_the_service_settles(mcxt, load):
    options = [*READY, "--load", load, *IDLE, "--settle", 0.3, "--json", "out.json"]
    for row in mcxt.table(*options, *SERVE, "backends").values():
        assert 48 <= figure(row, "Settled RSS") < 64
    stock, shim = contenders()
    assert len(shim["reports"]) == 8
    assert stock["runs"][0]["held_still"] is None


def test_processes_that_leave_with_their_clients_get_a_note(mcxt):
    load = f"{POOL} >log & until grep -q last log; do sleep 0.1; done; sleep 0.3; kill $!; rm log"
    result = mcxt("compare", *READY, "--load", load, "--settle", 0.3, *SERVE, "backends")
    assert "measure that with --idle-after" in result.stdout
    assert "--idle-after" not in mcxt("compare", *READY, "--load", "true", *SERVE, "prefork").stdout


def test_idle_clients_leave_before_the_service_is_stopped(mcxt):
    load = "trap 'echo load >>log; exit' TERM; echo idle; sleep 100 & wait"
    line = "trap 'echo service >>log; exit' TERM; touch up; sleep 100 & wait"
    options = ["--ready", "rm up", "--settle", 0, "--load", load, "--idle-after", "idle"]
    mcxt.table(*options, "sh", "-c", line)
    assert Path("log").read_text().split() == ["load", "service"] * 2


@pytest.mark.parametrize(
    ("load", "failure"),
    [
        ("echo not idle", "had a load that ended without printing 'idle'"),
        ("sleep 100 & exit 3", "had a load that exited with status 3."),
        ("echo idle", "had a load that exited with status 0 before the service had settled"),
        ("echo idle; sleep 100 & exit 3", "had a load that exited with status 3 before"),
        ("echo idle 1; sleep 100", "had not seen its load print 'idle' after 2 s"),
    ],
)
def test_load_that_does_not_stay_idle(mcxt, load, failure):
    options = ["--load", load, "--idle-after", "idle", "--load-timeout", 2, "--settle", 100]
    assert_failed(mcxt("compare", *READY, *options, *SERVE), f"stock {failure}")


REPORTING_LOAD = (
    "echo >>turns; turn=$(wc -l <turns); echo 'p99 9s'; "
    f"if {ON_SHIM}; then echo p99 1.5ms, 80$turn rps; else echo p99 750us, 100$turn rps; fi"
)
FIGURES = ["--figure", r"p99=p99 ([^,\s]+)", "--figure", r"RPS=(\d+) rps$"]


@pytest.mark.parametrize("idle", [False, True])
def test_figures_of_the_load(mcxt, idle):
    load = [f"{REPORTING_LOAD}; echo idle; sleep 100", "--idle-after", "idle"]
    options = [*READY, "--load", *(load if idle else [REPORTING_LOAD]), *FIGURES, "--runs", 2]
    table = mcxt.table(*options, "--json", "out.json", "--html", "out.html", *SERVE)
    assert [(row["p99"], row["RPS"]) for row in table.values()] == [
        ("0.7500 ±0.0000 (1.00x)", "1002.0 ±1.0 (1.00x)"),
        ("1.5000 ±0.0000 (2.00x)", "803.0 ±1.0 (0.80x)"),
    ]
    shim = contenders()[1]
    assert [run["load_figures"]["RPS"] for run in shim["runs"]] == [802, 804]
    assert shim["figures"]["load_p99"]["ratio"] == 2
    page = Path("out.html").read_text()
    assert "the load reports 100% more p99 and 20% less RPS." in page
    assert page.count('data-title="RPS"') == 2


@pytest.mark.parametrize(
    ("limit", "breach"),
    [
        (["--fail-above", "p99=1.5"], "--fail-above: the p99 of mcxt-auto is 2.000x"),
        (["--fail-above", "p99=2.5"], None),
        (["--fail-below", "RPS=0.9"], "--fail-below: the RPS of mcxt-auto is 0.801x"),
        (["--fail-below", "rps=0.7"], None),
    ],
)
def test_limits_on_figures_of_the_load(mcxt, limit, breach):
    result = mcxt("compare", *READY, "--load", REPORTING_LOAD, *FIGURES, *limit, *SERVE)
    assert result.returncode == (4 if breach else 0)
    assert breach in result.stderr if breach else result.stderr == ""


@pytest.mark.parametrize(
    ("output", "failure"),
    [
        ("7 errors", "nothing that matches --figure p99"),
        ("p99 nan", "'nan' for --figure p99"),
        ("p99 1e999", "'1e999' for --figure p99"),
        ("p99 1e-320", "'1e-320' for --figure p99, which is not between"),
        ("p99 -3", "'-3' for --figure p99, which is not a number from 0 up"),
        ("p99 1,5", "'1,5' for --figure p99"),
    ],
)
def test_figure_that_is_missing_fails_the_run(mcxt, output, failure):
    load = f"if {ON_SHIM}; then echo {output}; else echo p99 1; fi"
    result = mcxt("compare", *READY, "--load", load, "--figure", r"p99=p99 (\S+)", *SERVE)
    assert_failed(result, f"mcxt-auto had a load that printed {failure}")
    assert f"--load: {output}" in result.stderr


def test_odd_names_and_patterns_stay_text(mcxt):
    name, pattern = "99.9th/\u00e9_a-b", '</dd><img src=x>|"=(\\S+)$'
    options = ["--load", "echo '\"=250\u03bcs'", "--figure", f"{name}={pattern}"]
    files = ["--json", "out.json", "--html", "out.html"]
    table = mcxt.table(*READY, *options, "--fail-above", f"{name}=1", *files, *SERVE)
    assert table["stock"][name] == "0.2500 (1.00x)"
    assert json.loads(Path("out.json").read_text())["service"]["figure_patterns"] == {name: pattern}
    page = Path("out.html").read_text()
    assert "&lt;img src=x" in page
    assert "<img" not in page
