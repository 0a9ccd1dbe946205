"""The benchmarks must report what happened: checked on programs whose memory is known."""

import json
import os
import runpy
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import contenders, contention, overhead, results, revisions, subjects, tables, tuning
from harness.contenders import GLIBC, Contender
from harness.process import BENCH, WORKLOADS, BenchError, built
from harness.rounds import run_rounds

MIB = 1024  # in KiB


def measure(script, *flags, contender=GLIBC):
    command = [built("measure"), *flags, "/usr/bin/python3", "-uc", f"import os, time\n{script}"]
    return subprocess.run(command, env=contender.environment(), capture_output=True, text=True)


def test_each_drop_is_sampled_once_it_has_settled():
    record = json.loads(
        measure(
            "for mib in 60, 20:\n"
            "    held = None; held = b'x' * (mib << 20); print('@dropped'); time.sleep(2.3)"
        ).stdout
    )
    assert record["each_settled_kib"] == [record["first_settled_kib"], record["settled_kib"]]
    assert record["first_settled_kib"] - record["settled_kib"] == pytest.approx(40 * MIB, rel=0.05)


def test_a_tree_counts_shared_pages_once_and_private_ones_each():
    script = (
        "shared = b'x' * (100 << 20)\n"
        "child = os.fork(); own = b'y' * (50 << 20); time.sleep(1.5)\n"
        "if child: os.wait()"
    )
    assert 200 * MIB < json.loads(measure(script, "-t").stdout)["peak_kib"] < 225 * MIB


def test_page_faults_are_counted_and_tabulated():
    script = (
        "import mmap; area = mmap.mmap(-1, {} * mmap.PAGESIZE)\n"
        "area.madvise(mmap.MADV_NOHUGEPAGE)\n"
        "for at in range(0, len(area), mmap.PAGESIZE): area[at] = 1"
    )
    few, many = (json.loads(measure(script.format(pages)).stdout) for pages in (1, 5000))
    assert many["faults"] - few["faults"] == pytest.approx(5000, rel=0.05)
    done = results.Results("scoreboard", ["glibc"], runs={"set/a": {"glibc": [many]}})
    assert "| Page faults, thousands |" in tables.report(done, best=False)


def test_the_floor_leaves_out_holes_and_untouched_pages():
    script = (
        "untouched = bytes(200 << 20)\n"
        "held = [b'x' * 10_000 + b'%d' % n for n in range(10_000)][::10]\n"
        "print('@dropped'); time.sleep(2.3)"
    )
    counting = Contender("floor", built("live", "-shared", "-fPIC", "-fno-builtin"))
    record = json.loads(measure(script, "-f", contender=counting).stdout)
    assert record["peak_kib"] > 95 * MIB
    assert 10 * MIB < record["settled_kib"] < 30 * MIB


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("os._exit(3)", "exit status 3"),
        ("os.kill(os.getpid(), 9)", "Killed"),
        ("print('@dropped')", "ended before it settled"),
        ("print('@dropped'); print('@dropped')", "again before it settled"),
    ],
)
def test_a_bad_run_gives_no_record(script, message):
    done = measure(script)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_wrong_output_is_a_failure_and_spoils_the_mean(tmp_path):
    def subject(checksum, kib):
        return lambda contender: (
            {"checksum": "good", "peak_kib": 8 * MIB}
            if contender is GLIBC
            else {"checksum": checksum if contender.name == "wrong" else "good", "peak_kib": kib}
        )

    lineup = [GLIBC, Contender("right"), Contender("wrong")]
    board = {"set/a": subject("good", 4 * MIB), "set/b": subject("bad", MIB)}
    file = tmp_path / "results.json"
    run_rounds(results.Results("scoreboard", [c.name for c in lineup]), board, lineup, 1, file)
    report = " ".join(tables.report(results.load(file), best=False).split())
    assert "| geomean / glibc | 1.000 | 0.250 | - |" in report
    assert "| worst / glibc | 1.000 | 0.500 | - |" in report
    assert "FAILED: set/b under wrong: output differs from that under glibc" in report


def test_each_round_starts_with_another_contender():
    order = []

    def subject(contender):
        order.append(contender.name)
        return {}

    lineup = [GLIBC, Contender("a"), Contender("b")]
    record = results.Results("scoreboard", [c.name for c in lineup])
    run_rounds(record, {"set/a": subject}, lineup, 3, None)
    assert order == ["glibc", "a", "b", "a", "b", "glibc", "b", "glibc", "a"]


def test_settings_may_hold_commas_and_are_not_inherited(monkeypatch):
    monkeypatch.setenv("MCXT_POLICY", "bump")
    env = contenders.parse(r"x=,MALLOC_CONF=a:1,b:2,RULE=c\,d=e").environment()
    assert (env["MALLOC_CONF"], env["RULE"]) == ("a:1,b:2", "c,d=e")
    assert "MCXT_POLICY" not in env


def test_a_library_without_malloc_is_refused():
    with pytest.raises(BenchError, match="does not replace malloc"):
        contenders.parse("x=" + built("trim", "-shared", "-fPIC"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_revision_is_built_once_from_what_was_committed(tmp_path, monkeypatch):
    script = tmp_path / "repository/scripts/build"
    script.parent.mkdir(parents=True)
    monkeypatch.setattr(revisions, "REPOSITORY", script.parent.parent)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    revisions.git("init")
    for text in "old", "new":
        script.write_text(
            f'#!/bin/sh\ncd "$(dirname "$0")/.." && mkdir build && echo {text} |'
            ' tee -a "$TMPDIR/builds" >build/libmcxtshim.so'
        )
        script.chmod(0o755)
        revisions.git("add", ".")
        revisions.git("-c", "user.name=test", "-c", "user.email=test", "commit", "-m", text)
    script.write_text("not committed")

    shims = [revisions.shim_of(revision) for revision in ("HEAD~", "HEAD", "HEAD^")]
    assert [Path(shim).read_text() for shim in shims] == ["old\n", "new\n", "old\n"]
    assert (tmp_path / "builds").read_text() == "old\nnew\n"
    with pytest.raises(BenchError, match="no-such-revision"):
        contenders.parse("x=git:no-such-revision")


def test_workloads_are_picked_by_name_or_by_set():
    names = list(subjects.workloads())
    assert len(subjects.select(names, ["core", "lua-world"])) == 13
    assert subjects.select(names, ["perl-mail"]) == ["bursts/perl-mail"]
    with pytest.raises(BenchError, match="nothing is called 'lua'"):
        subjects.select(names, ["lua"])


def test_only_bursts_and_groups_go_on_for_longer():
    repeating = subjects.select(list(subjects.workloads()), ["bursts", "groups"])
    assert list(subjects.workloads(duration_s=60)) == repeating


@pytest.mark.parametrize(
    ("unusual", "duration", "expected"),
    [
        (lambda _: "other", "", "0 @dropped 1 other 3 @dropped"),
        (None, "", "0 @dropped 1 2 @dropped"),
        (None, "12", "0 @dropped 1 @dropped 2 @dropped 3 @dropped"),
    ],
)
def test_the_timetable_of_bursts(unusual, duration, expected, monkeypatch, capsys):
    monkeypatch.setenv("DURATION", duration)
    monkeypatch.setattr("time.sleep", lambda _: None)
    runpy.run_path(str(WORKLOADS / "load.py"))["drive"](str, unusual, lambda: "")
    assert capsys.readouterr().out.split() == expected.split()


def tuning_report(settled_mib, rules=3):
    """From auto's, tuned and the floor's settled RSS. Tuning costs a tenth more CPU in `core/b`."""
    done = results.Results("tune", ["mcxt", "tuned", "floor"])
    for subject, sizes in settled_mib.items():
        done.runs[subject] = {
            name: [{"settled_kib": mib * MIB, "mean_kib": 200, "peak_kib": 400, "cpu_s": 2}]
            for name, mib in zip(done.contenders, sizes, strict=True)
            if mib
        }
        for run in done.runs[subject].get("tuned", []):
            run.update(
                mean_kib=100, peak_kib=300, rules=rules, cpu_s=2.2 if subject == "core/b" else 2
            )
    return " ".join(tables.report(done, best=False).split())


def test_the_mean_share_counts_losses_and_leaves_out_short_distances():
    report = tuning_report(
        {
            "core/a": (100, 40, 20),
            "core/b": (50, 55, 30),
            "core/near": (30, 36, 20),
            "bursts/c": (60, 20, 20),
            "bursts/no-floor": (80, 40, None),
        }
    )
    assert "| core/a | 100.0 | 40.0 | 20.0 | 75.0% | 0.400 | 0.500 | 0.750 | 1.000 | 3 |" in report
    assert "| core/b | 50.0 | 55.0 | 30.0 | -25.0% |" in report
    assert "| core/near | 30.0 | 36.0 | 20.0 | - |" in report
    assert "| bursts/no-floor | 80.0 | 40.0 | - | - | 0.500 |" in report
    assert "| core | 25.0% | 2 of 3 | 1.200 | 0.500 | 0.750 | 1.100 |" in report
    assert "| all | 50.0% | 3 of 5 | 1.200 |" in report


def test_without_rules_a_lucky_run_removes_nothing():
    assert "| 100.0 | 100.0 | 20.0 | 0.0% | 0.900 |" in tuning_report({"core/a": (100, 90, 20)}, 0)


def test_a_failed_run_with_rules_spoils_the_mean_share():
    report = tuning_report({"core/a": (100, 40, 20), "core/b": (50, None, 30)})
    assert "| core | - | 1 of 2 | - | - | - | - |" in report


def test_learning_and_rules_are_also_held_against_no_learning():
    done = results.Results("tune", ["mcxt", "tuned", "no-learning", "floor"])
    sizes = zip(done.contenders, (60, 40, 100, 20), strict=True)
    done.runs["groups/a"] = {name: [{"settled_kib": mib * MIB}] for name, mib in sizes}
    report = " ".join(tables.report(done, best=False).split())
    assert "| groups/a | 60.0 | 40.0 | 20.0 | 50.0% |" in report
    assert "| groups/a | 100.0 | 40.0 | 20.0 | 75.0% |" in report


def hindsight_report(mib, failures=()):
    """From settled RSS with learning off, on, and with rules, and then the replay's gain."""
    done = results.Results("hindsight", ["no-learning", "mcxt", "tuned"], failures=list(failures))
    for subject, (*sizes, gain) in mib.items():
        settled = zip(done.contenders, sizes, strict=True)
        done.runs[subject] = {name: [{"settled_kib": size * MIB}] for name, size in settled}
        done.runs[subject]["replay"] = [{"gain_kib": gain * MIB}]
    return " ".join(tables.report(done, best=False).split())


def test_the_mean_part_of_hindsight_counts_losses_and_leaves_out_small_gains():
    mib = {"s/a": (100, 70, 62, 40), "s/b": (50, 55, 30, 20), "s/small": (100, 91, 91, 9)}
    report = hindsight_report(mib)
    assert "| s/a | 100.0 | 70.0 | 40.0 | 40.0% | 75.0% | 62.0 |" in report
    assert "| s/b | 50.0 | 55.0 | 20.0 | 40.0% | -25.0% | 30.0 |" in report
    assert "| s/small | 100.0 | 91.0 | 9.0 | 9.0% | - | 91.0 |" in report
    assert "| Mean of the 2 with a share over 10% | | | | | 25.0% |" in report
    assert "over 10% | | | | | - |" in hindsight_report(mib, ["replaying s/c: exit status 1"])


def test_hindsight_finds_a_known_gain(tmp_path):
    """800 orders survive, and each pins three pages where one would do."""
    root, program, rules = BENCH.parent.parent, tmp_path / "lifetimes", tmp_path / "best.rules"
    source = root / "tests/python/programs/lifetimes.c"
    subprocess.run(["cc", "-pthread", "-o", program, source], check=True)
    shim = os.environ.get("TEST_SHIM", root / "build/libmcxtshim.so")
    command = [BENCH / "tools/replay_best.py", "tune", "--shim", shim, "-o", rules, "--", program]
    assert 3 * MIB < json.loads(subprocess.check_output(command))["gain_kib"] < 6.3 * MIB
    assert tuning.count_rules(rules) == 3


def test_a_client_stays_connected_when_the_load_of_tune_has_ended(tmp_path):
    client = tmp_path / "client"
    client.write_text("#!/bin/sh\necho $$ >pid; echo @dropped; exec sleep 60\n")
    client.chmod(0o755)
    for name in "start", "done":
        os.mkfifo(tmp_path / name)
    command = [WORKLOADS / "tuning_load.py", client, "1", "start", "done"]
    with subprocess.Popen(command, cwd=tmp_path) as loader:
        try:
            (tmp_path / "start").write_text("\n")
            assert (tmp_path / "done").read_text() == "0\n"
            process = Path("/proc", (tmp_path / "pid").read_text().strip())
            time.sleep(0.05)
            assert process.exists()
        finally:
            loader.terminate()
    assert not process.exists()


def test_rules_are_tuned_once_on_the_second_input_and_used_on_the_default(tmp_path, monkeypatch):
    script = tmp_path / "set/echo/run"
    script.parent.mkdir(parents=True)
    script.write_text(
        r"""#!/bin/sh
        [ -z "$TUNE_RULES" ] || printf '# %s\n\na # b\nc\n' "$WORKLOAD_INPUT" >>"$TUNE_RULES"
        printf '{"input": "%s", "file": "%s"}' "$WORKLOAD_INPUT" "$MCXT_RULES_FILE"
        """
    )
    script.chmod(0o755)
    monkeypatch.delenv("WORKLOAD_INPUT", raising=False)
    for module in subjects, tuning:
        monkeypatch.setattr(module, "WORKLOADS", tmp_path)
    shim, rules = Contender("mcxt", "shim.so"), tmp_path / "rules/echo.rules"
    assert tuning.tune("set/echo", shim, rules.parent, [], again=False)
    rules.write_text(rules.read_text() + "edited\n")
    assert tuning.tune("set/echo", shim, rules.parent, [], again=False)
    assert rules.read_text().startswith("# second")

    run, tuned = subjects.services()["set/echo"], contenders.with_rules([shim], rules.parent)
    assert run(shim) == {"input": "", "file": ""}
    assert run(tuned) == {"input": "", "file": str(rules), "rules": 3}
    assert tuning.tune("set/echo", shim, rules.parent, [], again=True)
    assert run(tuned)["rules"] == 2


def test_every_service_has_a_second_input():
    services = list(subjects.services())
    assert len(subjects.select(services, ["core"])) == 7
    for service in services:
        text = "".join(file.read_text() for file in (WORKLOADS / service).glob("[!_]*"))
        assert "WORKLOAD_INPUT" in text or ("INPUT_SEED" in text and "INPUT_PERCENT" in text)


def test_saved_results_print_the_same_tables(tmp_path):
    def run(*arguments):
        return subprocess.check_output([BENCH / "run", *arguments], text=True)

    file = tmp_path / "speed.json"
    printed = run("speed", "--peers=none", "--runs=1", "--only=tree", "--json", file, "again=")
    assert "| tree " in printed
    assert "| Page faults, thousands |" in printed
    assert run("report", file) == printed


@pytest.mark.parametrize("text", ['{"format": 1, "comm', "[]", '{"format": 2}', '{"format": 1}'])
def test_a_foreign_file_is_named(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(BenchError, match=r"other\.json"):
        results.load(tmp_path / "other.json")


def flat_report(command, runs):
    names = list(next(iter(runs.values())))
    runs = {subject: {n: [run] for n, run in row.items()} for subject, row in runs.items()}
    return " ".join(tables.report(results.Results(command, names, runs=runs), best=False).split())


def compiled(folder, source, *flags):
    (folder / "source.c").write_text(source)
    includes = [f"-I{revisions.REPOSITORY / name}" for name in ("include", "src", "preload")]
    command = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{BENCH}/tools", *includes]
    subprocess.run([*command, "source.c", *flags, "-o", "compiled"], cwd=folder, check=True)
    return str(folder / "compiled")


def test_a_pattern_is_picked_with_or_without_its_threads():
    names = list(subjects.speed_patterns())
    assert subjects.select(names, ["larson", "graphs-8"]) == ["larson-2", "larson-8", "graphs-8"]


def test_contention_has_every_pattern_of_speed():
    timed = {subjects.aliases(name)[-1] for name in subjects.speed_patterns()}
    assert set(contention.patterns([64])) == {f"{name}-64" for name in timed}


def test_the_fastest_peer_on_average_is_not_the_fastest_on_each_pattern():
    names = ("glibc", "mcxt", "old", "jemalloc", "mimalloc")
    times = {"a": (1, 2, 0.1, 1, 2), "b": (8, 4, 0.1, 4, 0.5)}
    runs = {
        pattern: {name: {"wall_s": s} for name, s in zip(names, row, strict=True)}
        for pattern, row in times.items()
    }
    report = flat_report("speed", runs)
    assert "| geomean / glibc | | 1.000 | 1.000 |" in report
    assert "| geomean / fastest peer (mimalloc) | | 2.828 | 2.828 | 0.100 | 2.000 |" in report
    assert (
        "| worst / glibc | | 1.000 | 2.000 | 0.100 | 1.000 | 2.000 | | which is | | - | a |"
        in report
    )
    assert (
        "peer on it | | 16.000 | 8.000 | 0.200 | 8.000 | 2.000 | | which is | | b | b |" in report
    )

    del runs["b"]["mimalloc"]
    assert "| geomean / fastest peer | | - | - |" in flat_report("speed", runs)


def test_the_tail_leaves_out_one_call_in_ten_thousand(tmp_path):
    source = """
        #include <stdio.h>
        #include "histogram.h"
        static struct histogram seen;
        int main(void) {
            for (int i = 0; i < 20000; i++)
                histogram_add(&seen, i < 2 ? 5000000000 : i == 2 ? 70000 : 20);
            printf("%lu %lu %lu", histogram_tail(&seen, 2), histogram_tail(&seen, 10000),
                   seen.highest);
        }"""
    usual, tail, highest = map(int, subprocess.check_output(compiled(tmp_path, source)).split())
    assert (usual, tail, highest) == (20, pytest.approx(70000, rel=0.03), 5 * 10**9)


def test_one_slow_call_is_the_maximum_of_its_phase_and_not_the_tail(tmp_path):
    source = """
        #include <unistd.h>
        void __libc_free(void *);
        void free(void *chunk) {
            static int calls;
            if (++calls == 1000) usleep(300000);
            __libc_free(chunk);
        }"""
    pausing = Contender("pausing", compiled(tmp_path, source, "-shared", "-fPIC"))
    record = subjects.growing_heaps("each", [100_000])["100000"](pausing)
    assert record["drop_max_ns"] >= 3e8 > max(record["drop_tail_ns"], record["regrow_max_ns"])
    report = flat_report("latency", {"100000": {"glibc": record}})
    assert f"| drop | {record['drop_max_ns'] * 1e-3:.2f} |" in report


def test_scaling_sets_a_heap_against_a_tenth_of_it(tmp_path):
    file = tmp_path / "scaling.json"
    options = ["--peers=none", "--runs=1", "--objects=10000", "--json", file]
    printed = " ".join(
        subprocess.check_output([BENCH / "run", "scaling", *options], text=True).split()
    )
    few, many = (results.load(file).runs[n]["glibc"][0]["drop_mean_ns"] for n in ("1000", "10000"))
    assert f"| drop | {many / few:.2f} |" in printed


def test_a_chased_heap_settles_at_the_groups_that_stay(tmp_path):
    source = """
        #include <malloc.h>
        #include <time.h>
        int usleep(unsigned us) {
            malloc_trim(0);
            return nanosleep(&(struct timespec){0, us * 1000L}, 0);
        }"""
    trimming = Contender("trimming", compiled(tmp_path, source, "-shared", "-fPIC"))
    record = subjects.chased_heap(960_000)["960000"](trimming)
    assert record["built_kib"] == pytest.approx(107 * MIB, rel=0.05)
    assert 3 * MIB < record["settled_kib"] < 12 * MIB


def test_the_chase_is_one_cycle_that_jumps_about(tmp_path):
    source = """
        #define main chase_main
        #include "chase.c"
        #undef main
        int main(void) {
            struct object *oldest = build(9000), *at = oldest;
            long steps = 0, distance = 0;
            link_at_random(oldest, 9000);
            do {
                distance += labs((long)at->next->number - (long)at->number);
                at = at->next;
            } while (++steps <= 9000 && at != oldest);
            printf("%ld %ld", steps, distance / steps);
        }"""
    steps, jump = map(int, subprocess.check_output(compiled(tmp_path, source)).split())
    assert (steps, jump) == (9000, pytest.approx(3000, rel=0.05))


def test_chase_sets_times_against_glibc_and_shows_huge_pages():
    plain = {"build_s": 2, "read_ns": 200, "built_kib": 9 * MIB, "built_huge_kib": 0}
    plain |= {"settled_kib": MIB, "settled_huge_kib": 0}
    huge = {**plain, "read_ns": 50, "built_huge_kib": 8 * MIB}
    report = flat_report("chase", {"1000": {"glibc": plain, "huge": huge}})
    assert "| Time for a read / glibc | 1.000 | 0.250 |" in report
    assert "| AnonHugePages, MiB | 0.0 | 8.0 | | Settled RSS, MiB | 1.0 | 1.0 |" in report


@pytest.mark.parametrize("pattern", ["containers", "many-to-many", "graphs", "mixed-sizes"])
def test_more_threads_make_the_same_number_of_calls(pattern):
    program = contention.counting_patterns()
    outputs = [subprocess.check_output([program, pattern, n], timeout=60) for n in ("2", "64")]
    few, many = (json.loads(output.splitlines()[-1])["calls"] for output in outputs)
    assert few > 10**6
    assert many == pytest.approx(few, rel=0.02)


# Four threads, with the shim's real lock. Each takes the static one 100 times, takes one outside
# the library 300 times, and writes 5,000 times to a line of its own. Two write once to one line.
KNOWN_CONTENTION = """
    #include <pthread.h>
    #include <sched.h>
    #include <stdlib.h>
    #include "base/lock.c"
    void os_wait(const void *word, uint32_t value) { sched_yield(); }
    void os_wake_one(const void *word) {}

    static struct { _Alignas(64) struct lock lock; } fixed;
    static struct { _Alignas(64) _Atomic long word[8]; } own[4], halves;
    static struct lock *roaming;
    static inline void take_roaming(void) { lock_acquire(roaming); }

    static void *work(void *number) {
        long n = (long)number;
        for (int i = 0; i < 100; i++) { lock_acquire(&fixed.lock); lock_release(&fixed.lock); }
        for (int i = 0; i < 300; i++) { take_roaming(); lock_release(roaming); }
        for (int i = 0; i < 5000; i++) own[n].word[0]++;
        if (n < 2) halves.word[n * 7] = 1;
        return NULL;
    }
    __attribute__((constructor)) static void start(void) {
        roaming = calloc(1, sizeof *roaming);
        for (long n = 0; n < 4; n++) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, (void *)n);
            pthread_join(thread, NULL);
        }
    }"""


def test_locks_and_shared_writes_are_counted_and_named(tmp_path):
    flags = ["-shared", "-fPIC", "-fno-inline-atomics", built("count_atomics", "-c", "-fPIC")]
    library = compiled(tmp_path, KNOWN_CONTENTION, *flags)
    record = contention.count(["/bin/true"], Contender("known", library))
    report = flat_report("contention", {"a-4": {"mcxt": {**record, "calls": 1000}}})
    assert "| a-4 | 1600.00 | 3202.00 | 3200.00 |" in report
    assert "| take_roaming() in source.c | 2400.00 | 4 | fixed | 400.00 |" in report


def test_a_profile_counts_only_the_processes_that_ran_in_the_library():
    lines = ["7 1a (/a b/shim.so)", "7 2b ([kernel.kallsyms])", "8 3c (/usr/bin/client)"]
    listing = "\n".join([*lines, *["7 4d (/usr/bin/server)"] * 4])
    assert overhead.count_samples(listing, "/a b/shim.so") == {"shim_share": 0.25, "all_share": 1.5}
    with pytest.raises(BenchError, match="no sample fell in"):
        overhead.count_samples(listing, "/other.so")


def test_a_setting_is_charged_its_share_of_the_time_without_it():
    runs = {
        "off": [{"shim_share": 0.25, "all_share": 1.25}],
        "on": [{"shim_share": 0.5, "all_share": 9}],
    }
    (table,) = tables.overhead_tables(
        results.Results("overhead", ["off", "on"], runs={"job": runs}), min
    )
    assert table[1] == ["job", "20.0%", "20.0%"]


def test_a_library_without_the_counter_is_a_failure():
    with pytest.raises(BenchError, match="counted nothing"):
        contention.count(["/bin/true"], GLIBC)


needs_postgresql = pytest.mark.skipif(
    not list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    or not Path("/usr/lib/python3/dist-packages/psycopg2").exists(),
    reason="needs Debian's postgresql and python3-psycopg2",
)


@needs_postgresql
def test_a_library_and_its_settings_reach_every_idle_backend(tmp_path):
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        #include <string.h>
        static void *volatile held;
        static void hold(void) {
            size_t size = (size_t)atoi(getenv("HELD_MIB")) << 20;
            held = memset(malloc(size), 1, size);
        }
        __attribute__((constructor)) static void start(void) { pthread_atfork(0, 0, hold); }"""
    library = compiled(tmp_path, source, "-shared", "-fPIC")
    tmp_path.chmod(0o700)  # out of the server's reach, if this is root
    holding = Contender("holding", library, {"HELD_MIB": "10", "WORKLOAD_INPUT": "second"})
    record = subjects.workloads()["idle/postgres-idle"](holding)
    assert 24 * 10 * MIB < record["settled_kib"] < 450 * MIB


@needs_postgresql
def test_backends_without_the_library_give_no_figure(tmp_path, capfd):
    (tmp_path / "broken.so").write_text("not a library")
    broken = Contender("broken", str(tmp_path / "broken.so"), {"WORKLOAD_INPUT": "second"})
    with pytest.raises(BenchError, match="exit status 1"):
        subjects.workloads()["idle/postgres-idle"](broken)
    assert "the backends have not loaded" in capfd.readouterr().err
