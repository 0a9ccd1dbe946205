#!/usr/bin/env python3
"""Where the shim puts the allocations of subject.c, by its report.  Run from the build folder."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

SHIM = os.environ["TEST_SHIM"]
SUBJECT = Path("tests/shim/subject").resolve()
STRIPPED = Path("tests/shim/stripped").resolve()
HAS_JEMALLOC = re.search(r"^DEFS.*MCXT_WITH_JEMALLOC", Path("Makefile").read_text(), re.M)

TYPES = ["aset", "generation", "slab", "bump"]
FOREIGN = ["jemalloc", "system"] if HAS_JEMALLOC else ["system"]

# As in subject.c: of the orders, of the sessions, and of the plugin's blocks.
RECORDS = 20000
RECORD_BYTES = RECORDS * 96
CACHE_BYTES = 100 * 3000


def execute(steps, program=SUBJECT, **settings):
    variables = {f"MCXT_{name.upper()}": str(value) for name, value in settings.items()}
    return subprocess.run(
        [program, *steps.split()],
        env={"LD_PRELOAD": SHIM, **variables},
        capture_output=True,
        text=True,
        timeout=60,
    )


def run(steps, complaints=0, **settings):
    """The report of a run that succeeded, with what the run printed as `out` and `err`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        done = execute(steps, stats=path, **settings)
        assert done.returncode == 0, done
        assert len(done.stderr.splitlines()) == complaints, done.stderr
        report = json.loads(path.read_text(), object_hook=lambda each: SimpleNamespace(**each))
    report.out, report.err = done.stdout.strip(), done.stderr
    return report


def served(report, name):
    return getattr(report.served, name).bytes


def only(items):
    assert len(items) == 1, items
    return items[0]


def named(report, name):
    return only([arena for arena in report.arenas if arena.name == name])


def functions(site):
    return [frame.function for frame in site.frames]


def busy_arenas(report):
    return [a for a in report.arenas if a.name is None and a.peak_bytes > RECORD_BYTES / 2]


def arena_of(report, function):
    return only([a for a in busy_arenas(report) if function in functions(only(a.sites))])


def site_ids(report):
    return {only(arena.sites).id for arena in busy_arenas(report)}


def assert_holds(arena, requested):
    """Headers and rounding add to what was asked for, but by less than a quarter."""
    assert requested <= arena.live_bytes <= requested * 1.25, arena
    assert arena.live_bytes <= arena.held_bytes <= arena.peak_bytes, arena


class Sites(unittest.TestCase):
    def test_two_callers_of_one_wrapper_get_different_arenas(self):
        for policy in ["auto", *TYPES]:
            with self.subTest(policy):
                report = run("records", policy=policy)
                for caller in ["add_order", "add_session"]:
                    arena = arena_of(report, caller)
                    assert functions(arena.sites[0])[:3] == ["xmalloc", "new_record", caller]
                    assert policy in ("auto", arena.type)
                    assert arena.rule is None

    def test_they_get_different_pages_with_no_settings_at_all(self):
        assert int(execute("records mixing", STRIPPED).stdout) < 15
        assert int(execute("records mixing", STRIPPED, policy="system").stdout) > 95

    def test_wrappers_are_seen_through_without_symbols(self):
        report = run("records", program=STRIPPED)
        first, second = (only(arena.sites).frames for arena in busy_arenas(report))
        assert [(frame.module, frame.function) for frame in first] == [("stripped", None)] * 4
        assert first[:2] == second[:2]
        assert first[2] != second[2]

    def test_ids_are_the_same_on_every_run(self):
        reports = [run("address records", program=STRIPPED) for _ in range(3)]
        assert len(site_ids(reports[0])) == 2
        assert all(site_ids(report) == site_ids(reports[0]) for report in reports)
        if len({report.out for report in reports}) == 1:
            self.skipTest("addresses are not randomised here")

    def test_ids_depend_on_neither_the_folder_nor_the_policy(self):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            moved = run("cache records", program=shutil.copy(STRIPPED, folder), policy="bump")
        assert site_ids(moved) == site_ids(run("records", program=STRIPPED))


class Policies(unittest.TestCase):
    def test_a_named_policy_serves_everything(self):
        for policy in TYPES + FOREIGN:
            with self.subTest(policy):
                report = run("records cache free-orders", policy=policy)
                assert report.policy == policy
                assert 0 <= served(report, policy) - 2 * RECORD_BYTES - CACHE_BYTES < 10000
                assert 0 <= getattr(report.served, policy).calls - 2 * RECORDS - 100 < 20
                assert not any(served(report, other) for other in {*TYPES, *FOREIGN} - {policy})
                assert {arena.type for arena in report.arenas} == {policy} - {*FOREIGN}
                assert report.frees.jemalloc == (RECORDS if policy == "jemalloc" else 0)
                assert report.frees.foreign == (RECORDS if policy == "system" else 0)

    def test_auto_is_the_default_and_serves_from_contexts(self):
        for report in run("records cache"), run("records cache", policy="auto"):
            assert report.policy == "auto"
            assert sum(served(report, name) for name in TYPES) >= 2 * RECORD_BYTES + CACHE_BYTES
            assert served(report, "jemalloc") == served(report, "system") == 0
            assert report.heap.live_bytes == sum(arena.live_bytes for arena in report.arenas)


class Rules(unittest.TestCase):
    def test_fn_puts_a_function_in_the_named_type_and_arena(self):
        for kind in TYPES:
            with self.subTest(kind):
                report = run("records", rules=f"{kind} fn=add_ord* arena=orders")
                arena = named(report, "orders")
                assert (arena.type, arena.rule, report.rules[0].matched) == (kind, 0, True)
                assert "add_order" in functions(only(arena.sites))
                assert_holds(arena, RECORD_BYTES)

    def test_fn_sends_a_function_to_another_allocator(self):
        for name in FOREIGN:
            report = run("records free-orders", rules=f"{name} fn=add_order")
            assert served(report, name) == RECORD_BYTES
            assert report.frees.jemalloc + report.frees.foreign == RECORDS

    def test_fn_takes_a_cxx_name_either_way(self):
        for name in ["shop::Cache::fill", "_ZN4shop5Cache4fillEv", "shop::*"]:
            report = run("records cache", rules=f"bump fn={name} arena=cache")
            assert_holds(named(report, "cache"), CACHE_BYTES)

    def test_lib(self):
        report = run("records plugin", rules="generation lib=shallow_frame.so* arena=plugin")
        assert_holds(named(report, "plugin"), RECORD_BYTES)
        frame = only(named(report, "plugin").sites).frames[0]
        assert (frame.module, frame.function) == ("shallow_frame.so", "plugin_allocate")

    def test_site_takes_the_id_from_an_earlier_report(self):
        for site in site_ids(run("records", program=STRIPPED)):
            report = run("records", program=STRIPPED, rules=f"bump site={site} arena=one")
            assert only(named(report, "one").sites).id == site
            assert served(report, "bump") == RECORD_BYTES

    def test_size_includes_both_ends(self):
        expected = {
            "96..96": 2 * RECORD_BYTES,
            "..96": 2 * RECORD_BYTES,
            "97..": CACHE_BYTES,
            "2K..3000": CACHE_BYTES,
            "97..2999": 0,
            "1M..1G": 0,
        }
        for sizes, total in expected.items():
            report = run("records cache", policy="aset", rules=f"bump size={sizes}")
            assert served(report, "bump") == total, sizes

    def test_exe(self):
        rules = "system exe=strip*; bump exe=subject arena=all"
        report = run("records", rules=rules)
        assert [rule.in_program for rule in report.rules] == [False, True]
        assert_holds(named(report, "all"), 2 * RECORD_BYTES)
        assert served(run("records", program=STRIPPED, rules=rules), "system") == 2 * RECORD_BYTES

    def test_rules_with_one_name_share_an_arena(self):
        report = run("records", rules="slab fn=add_order arena=x; slab fn=add_session arena=x")
        assert len(named(report, "x").sites) == 2
        assert_holds(named(report, "x"), 2 * RECORD_BYTES)

    def test_without_a_name_each_busy_site_has_its_own(self):
        report = run("records", rules="generation fn=new_record")
        for caller in ["add_order", "add_session"]:
            arena = arena_of(report, caller)
            assert (arena.type, arena.rule) == ("generation", 0)

    def test_all_selectors_must_match_and_the_first_rule_wins(self):
        rules = "bump fn=add_order size=1K..; bump fn=add_order lib=libz*; slab fn=add_order; bump"
        report = run("records", policy="aset", rules=rules)
        assert [rule.matched for rule in report.rules] == [False, False, True, True]
        assert served(report, "slab") == served(report, "bump") == RECORD_BYTES

    def test_the_variable_comes_before_the_file(self):
        with tempfile.NamedTemporaryFile("w") as file:
            print("# records\nbump fn=add_*  # what is left", file=file, flush=True)
            report = run("records", rules="generation fn=add_order", rules_file=file.name)
        assert [(r.origin, r.line) for r in report.rules] == [("MCXT_RULES", 1), (file.name, 2)]
        assert served(report, "generation") == served(report, "bump") == RECORD_BYTES


class Frees(unittest.TestCase):
    def test_a_chunk_goes_back_to_its_own_type_whatever_the_policy(self):
        for kind, policy in zip(TYPES, reversed(TYPES), strict=True):
            with self.subTest(kind):
                rule = f"{kind} fn=add_order arena=orders"
                report = run("records header free-orders", policy=policy, rules=rule)
                arena = named(report, "orders")
                assert (arena.type, arena.live_bytes) == (kind, 0)
                assert arena.held_bytes < RECORD_BYTES / 2 < arena.peak_bytes
                assert report.frees.jemalloc == report.frees.foreign == 0
                assert report.out == kind or kind in ("slab", "bump")  # Those have no header.

    def test_a_chunk_without_its_method_id_is_refused(self):
        for kind in ["aset", "generation"]:
            done = execute("records erase-id free-orders", policy=kind)
            assert done.returncode == -signal.SIGABRT
            assert done.stderr.startswith("mcxt: ")

    def test_a_glibc_pointer_survives_realloc_and_free(self):
        for policy in ["auto", *TYPES, *FOREIGN]:
            assert run("glibc", policy=policy).frees.foreign >= 5
        assert run("glibc").frees.foreign == 5

    @unittest.skipUnless(HAS_JEMALLOC, "built without jemalloc")
    def test_a_jemalloc_pointer_survives_realloc_and_free(self):
        report = run("over-aligned")
        assert 5 <= report.served.jemalloc.calls <= 10  # A realloc counts if it moves.
        assert (report.frees.jemalloc, report.frees.foreign) == (5, 0)


class Messages(unittest.TestCase):
    def test_an_exit_that_interrupts_malloc_does_not_wait_for_its_own_lock(self):
        for _ in range(3):
            done = execute("exit-in-handler", stats="stderr")
            assert done.returncode == signal.SIGALRM
            assert re.match("mcxt report|mcxt: MCXT_STATS: no report: exit", done.stderr)

    def test_the_text_report(self):
        done = execute(
            "records glibc", stats="stderr", rules="bump fn=add_order arena=o; slab fn=x"
        )
        for part in ["arena o (bump)", "add_order", "5 foreign", "never matched: MCXT_RULES:2"]:
            assert part in done.stderr, done.stderr
        assert done.stderr.count("never matched") == 1

    def test_a_bad_setting_gets_one_line_and_the_rest_still_apply(self):
        good = "bump fn=add_order"
        for settings, cause in [
            ({"policy": "slub"}, "nearest: slab"),
            ({"polcy": "slab"}, "nearest: MCXT_POLICY"),
            ({"check": "maybe"}, "MCXT_CHECK"),
            ({"rules": f"slab fm=main; {good}"}, "rule 1"),
            ({"rules": f"{good}; slab size=9..1"}, "rule 2"),
            ({"rules_file": "/nonexistent/rules"}, "/nonexistent/rules"),
        ]:
            with self.subTest(settings):
                report = run("records", complaints=1, **{"rules": good, **settings})
                assert cause in report.err
                assert arena_of(report, "add_order").type == "bump"

    def test_an_unwritable_report_gets_one_line(self):
        done = execute("records", stats="/nonexistent/report.json")
        assert done.returncode == 0
        assert "/nonexistent/report.json" in only(done.stderr.splitlines())


if __name__ == "__main__":
    unittest.main(verbosity=2)
