"""mcxt tune, on a program whose lifetimes are known."""

import argparse
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

import pytest
from conftest import TIMEOUT, Mcxt
from stats_support import stats

from mcxt_tool.tune import budget
from mcxt_tool.tune.rules_file import _literal

ORDER = {"new_order", "new_address", "new_items"}
TICKET = {"new_ticket", "new_subject", "new_body"}
MIB = 1 << 20


@pytest.fixture(scope="module")
def lifetimes(compile_c):
    return compile_c("lifetimes.c", "lifetimes", "-pthread")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "app.rules"


@pytest.fixture
def tune(mcxt, output):
    def tune_(*arguments, status=0, **options):
        result = mcxt("tune", "-o", output, "--budget", 5, *arguments, **options)
        assert result.returncode == status, result.stderr
        return result

    return tune_


@pytest.fixture(scope="module")
def tuned(shim, lifetimes, tmp_path_factory):
    """The result and the file, which was there before."""
    path = tmp_path_factory.mktemp("tuned") / "app.rules"
    path.write_text("older\n")
    return Mcxt(shim)("tune", "-o", path, "--force", "--budget", 5, "--", lifetimes), path


def rule_lines(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def arenas(path):
    """The functions that each takes."""
    found = {}
    for line in rule_lines(path):
        (function,) = re.findall(r" fn=(\S+)", line)
        found.setdefault(line.split("arena=")[1], set()).add(function)
    return sorted(found.values(), key=sorted)


def report_of(mcxt, folder, command, rules=""):
    path = folder / "report.json"
    result = mcxt("run", "--", *command, env={"MCXT_RULES_FILE": rules, "MCXT_STATS": path})
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(path.read_text())


def test_a_group_gets_one_arena_and_the_rest_get_nothing(tuned):
    result, path = tuned
    assert (result.returncode, result.stderr) == (0, "")
    assert arenas(path) == [ORDER]
    assert all(" exe=lifetimes " in line for line in rule_lines(path))


def test_comments_say_what_was_seen(tuned):
    text = tuned[1].read_text().replace("\n#   ", " ")
    for function, size in [("new_order", 48), ("new_address", 96), ("new_items", 200)]:
        seen = rf"# {function} < burst .* of {size} bytes each, of which (\S+)% survived.*"
        assert 0.5 < float(re.search(rf"{seen}\n.* fn={function} ", text)[1]) < 1.5


def test_the_gain_and_the_cost_are_printed(tuned):
    result, path = tuned
    before, after = re.search(
        r"Settled memory went from (\S+) to (\S+) MiB", result.stdout
    ).groups()
    assert float(before) - float(after) > 2
    assert re.search(r"^\| CPU, s +\| +\d.*\| +\d", result.stdout, re.MULTILINE)
    assert result.stdout.endswith(f"in 2 runs each. Wrote 3 rules to {path}.\n")


def test_the_rules_survive_a_rebuild(tuned, mcxt, compile_c, tmp_path):
    moved = compile_c("lifetimes.c", "lifetimes", "-pthread", "-DMOVED", "-DWRAPPED")
    without, with_rules = (report_of(mcxt, tmp_path, [moved], rules) for rules in ("", tuned[1]))
    assert [rule["matched"] for rule in with_rules["rules"]] == [True] * 3
    assert without["heap"]["held_bytes"] - with_rules["heap"]["held_bytes"] > 2 * MIB


def test_the_rules_leave_other_programs_alone(tuned, mcxt, lifetimes, tmp_path):
    other = shutil.copy(lifetimes, tmp_path / "other")
    rules = report_of(mcxt, tmp_path, [other], tuned[1])["rules"]
    assert [(rule["in_program"], rule["matched"]) for rule in rules] == [(False, False)] * 3


def test_stale_rules_do_no_harm_and_are_named(tuned, mcxt, compile_c, tmp_path):
    renames = [f"-D{function}=make_{function}" for function in ORDER]
    renamed = compile_c("lifetimes.c", "lifetimes", "-pthread", *renames)
    without, with_rules = (report_of(mcxt, tmp_path, [renamed], rules) for rules in ("", tuned[1]))
    assert with_rules["heap"]["held_bytes"] < 1.1 * without["heap"]["held_bytes"]
    report = mcxt("run", renamed, env={"MCXT_RULES_FILE": tuned[1], "MCXT_STATS": "stderr"}).stderr
    shown = " ".join(stats(tmp_path / "report.json").stdout.split())
    for line in rule_lines(tuned[1]):
        assert re.search(f"^never matched: .*{re.escape(line)}$", report, re.MULTILINE)
        assert " ".join(line.split()) in shown.split("never matched", 1)[1]


def test_two_groups_with_different_rates_of_survival_are_kept_apart(tune, lifetimes, output):
    tune("--", lifetimes, "tickets")
    assert arenas(output) == [ORDER, TICKET]


def test_what_auto_learns_by_itself_gets_no_rules(tune, lifetimes, output):
    """Without the setting, the pages of a burst that keeps coming back would stay cached.

    On a busy machine the odd run settles higher, so the medians are of five.
    """
    result = tune("--budget", 11, "--", "env", "MCXT_DECAY=0", lifetimes, "rounds")
    assert "auto already gets" in result.stdout
    assert not output.exists()


def test_a_program_is_judged_by_the_process_that_holds_most(tune, script, lifetimes, output):
    """The one with tickets allocates more, and so has the larger recording."""
    tune("--", script(f"#!/bin/sh\n{lifetimes} tickets uniform\nexec {lifetimes}\n"))
    assert arenas(output) == [ORDER]


def test_a_wrapper_is_seen_through_under_an_odd_name(tune, mcxt, compile_c, tmp_path, output):
    name = 'a b;#=[*]\\"\n\u00e9\u201d'
    program = compile_c("lifetimes.c", name, "-pthread", "-DWRAPPED", "-Dnew_order=n\u00e9$order")
    tune("--", program)
    assert arenas(output) == [{"n\u00e9$order", "new_address", "new_items"}]
    rules = report_of(mcxt, tmp_path, [program], output)["rules"]
    assert [rule["matched"] for rule in rules] == [True] * 3


def test_a_name_keeps_what_a_rule_can_hold():
    assert _literal("\u670d\u52a1") == "\u670d\u52a1"
    assert _literal("a\ufffd\u00a0'b") == "a***b"
    assert re.fullmatch(r"_Z\u00e9{100,500}\*", _literal("_Z" + "\u00e9" * 5000))


@pytest.mark.parametrize("word", ["threads", "workers", "killed"])
def test_other_ways_to_run(tune, lifetimes, output, word):
    result = tune("--", lifetimes, word)
    assert arenas(output) == [ORDER]
    assert ("SIGKILL" in result.stderr) == (word == "killed")


@pytest.mark.skipif(os.getuid() != 0 or not shutil.which("setpriv"), reason="needs root, setpriv")
def test_a_program_that_is_started_after_dropping_root(tune, shim, lifetimes, output):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        files = (shim, lifetimes, shim.with_name("mcxt-replay"))
        copy, program, _ = (shutil.copy(each, folder) for each in files)
        tune("--shim", copy, "--", "setpriv", "--reuid=65534", program)
    assert arenas(output) == [ORDER]


def test_a_service_for_its_mean(tune, lifetimes, output, tmp_path):
    load = "rm -f done; touch go; until test -e done; do sleep 0.01; done"
    options = "--goal", "mean", "--ready", "test -e ready", "--load", load, "--settle", 0.4
    result = tune(*options, "--", lifetimes, "serve", cwd=tmp_path)
    # How long the burst takes is the machine's affair, and may drown the gain.
    assert re.search(
        r"Mean memory went from|No rules: .* were tried, .* [Mm]ean memory", result.stdout
    )
    assert re.search(r"^\| Settled, MiB .*\| +0\.[0-8]\d \|$", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(("goal", "word"), [("settled", "uniform"), ("peak", "plain")])
def test_nothing_to_gain_gets_no_file(tune, lifetimes, output, goal, word):
    result = tune("--goal", goal, "--", lifetimes, word)
    assert re.search(f"^No rules: .* {goal} memory", result.stdout, re.MULTILINE)
    assert not output.exists()


def test_a_program_that_hardly_allocates_gets_no_file(tune, output):
    assert "under 1 MiB" in tune("--", "true").stdout
    assert not output.exists()


def test_a_failure_is_explained(tune):
    result = tune("--", "sh", "-c", "echo no input >&2; exit 3", status=1)
    assert "status 3" in result.stderr
    assert "no input" in result.stderr


def test_a_folder_that_takes_no_recording_is_an_error(tune, script, lifetimes):
    limited = script(f'#!/bin/sh\nrm -r "$MCXT_RECORD"\nexec {lifetimes}\n')
    assert "set TMPDIR" in tune("--", limited, status=2).stderr


def test_a_recording_that_is_cut_short_is_left_out(tune, script, lifetimes):
    cut = script(f'#!/bin/sh\n{lifetimes}\ntruncate -s 0 "$MCXT_RECORD"/*.recording\n')
    assert re.search("leaving out lifetimes: .* cut short", tune("--", cut).stderr)


def test_a_file_is_not_replaced_unasked(tune, output, tmp_path):
    output.write_text("mine\n")
    assert "--force" in tune("--", "touch", tmp_path / "ran", status=2).stderr
    assert output.read_text() == "mine\n"
    assert not (tmp_path / "ran").exists()


def test_nor_is_one_that_appears_meanwhile(tune, script, lifetimes, output):
    result = tune("--", script(f"#!/bin/sh\necho mine >{output}\nexec {lifetimes}\n"), status=2)
    assert output.read_text() == "mine\n"
    assert "fn=new_order" in result.stdout


@pytest.mark.parametrize("text", ["", "0", "4", "0s", "-5", "ten", "5d"])
def test_a_bad_budget(text):
    with pytest.raises(argparse.ArgumentTypeError, match="runs"):
        budget.parse(text)


@pytest.mark.parametrize(
    ("text", "run_seconds", "pairs"),
    [("5", 1, 2), ("10", 1, 4), ("10", 20, 2), ("1m", 5, 4), ("1s", 1, 2), ("1h", 1, 10)],
)
def test_a_budget_bounds_the_runs(monkeypatch, text, run_seconds, pairs):
    """The recording took 10 s."""
    clock = argparse.Namespace(now=10, monotonic=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    allowance, done = budget.Budget(budget.parse(text), 0), 0
    while allowance.allows_pair(done):
        clock.now += 2 * run_seconds
        done += 1
    assert (done, allowance.is_too_small) == (pairs, text == "1s")


def read_until(terminal, text):
    shown = b""
    with suppress(OSError):  # once the command has gone
        while text.encode() not in shown:
            shown += os.read(terminal, 4096)
    return shown.decode()


@pytest.mark.parametrize("step", ["Recording", "Choosing", "Verifying"])
def test_each_step_shows_progress_and_can_be_interrupted(mcxt, lifetimes, tmp_path, step):
    terminal, device = pty.openpty()
    with subprocess.Popen(
        mcxt.argv("tune", "-o", tmp_path / "app.rules", "--", lifetimes),
        env={**os.environ, "TERM": "xterm", "TMPDIR": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        stderr=device,
        start_new_session=True,
    ) as process:
        os.close(device)
        assert step in read_until(terminal, step)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in read_until(terminal, "interrupted: no rules were written")
        assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    os.close(terminal)
    assert not list(tmp_path.iterdir())
