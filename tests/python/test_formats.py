"""
The files in tests/formats were written by release 0.1.0, and every later one must read them.

Never regenerate one: a new version of a format gets a new file.  The reports and the live file are
of subject.c under v1.rules, the running one and the live file being of the same process.  The live
file is cut off where its hole began.
"""

import json
import os
import subprocess
from collections import Counter

import pytest
from conftest import ROOT
from stats_support import analysis_of, parts, snapshot, stats

from mcxt_tool import comparison

FORMATS = ROOT / "tests/formats"
EXIT = FORMATS / "stats-v1-exit.json"
RUNNING = FORMATS / "stats-v1-running.json"
LIVE = FORMATS / "v1.live"
MASK = (1 << 64) - 1

SITE_IDS = {
    "parse_request": "64573dd0b31903f4",
    "parse_reply": "d4d73edf6d70a825",
    "new_node": "19a8d95f1c31e06a",
    "new_token": "ac37a174fa3fb8ae",
    "load_page": "659a070e2c3e397c",
    "load_image": "a57a33d7ca93938a",
    "add_entry": "cfd9782e713634f6",
}


def stored(path):
    return json.loads(path.read_text())


def members(value, place=""):
    """Every member's place, with the type of its value."""
    if isinstance(value, dict):
        return set().union(*(members(each, f"{place}.{key}") for key, each in value.items()))
    if isinstance(value, list):
        return set().union(*(members(each, f"{place}[]") for each in value))
    return set() if value is None else {(place, type(value))}


def site_id(frames):
    """The formula in docs/formats.md."""
    result = 0
    for frame in frames:
        identity = 0xCBF29CE484222325
        for byte in bytes.fromhex(frame["build_id"] or "") or frame["module"].encode():
            identity = (identity ^ byte) * 0x100000001B3 & MASK
        for value in (identity, frame["offset"]):
            result = (result ^ value) * 0x9E3779B97F4A7C15 & MASK
            result ^= result >> 29
    return f"{result:016x}"


@pytest.fixture(scope="module")
def today(shim, compile_c, tmp_path_factory):
    """The report of today's shim under the stored rules."""
    report = tmp_path_factory.mktemp("formats") / "report.json"
    settings = {"MCXT_RULES_FILE": FORMATS / "v1.rules", "MCXT_STATS": report, "LD_PRELOAD": shim}
    subject = compile_c(FORMATS / "subject.c", "subject")
    result = subprocess.run(
        [subject], env={**os.environ, **settings}, capture_output=True, text=True, check=True
    )
    if "this build has no jemalloc" in result.stderr:
        pytest.skip("built without jemalloc")
    assert result.stderr == ""
    return stored(report)


def test_every_stored_rule_is_read_and_matches_as_it_did(today):
    def rules(report):
        keys = ("text", "line", "policy", "in_program", "matched")
        return [[rule[key] for key in keys] for rule in report["rules"]]

    assert rules(today) == rules(stored(EXIT))
    assert [rule["line"] for rule in today["rules"] if not rule["matched"]] == [3, 4, 5, 11]


def test_the_stored_rules_place_as_they_did(today):
    placed = {
        (row["frames"][0]["function"], today["arenas"][row["arena"]]["rule"])
        for row in today["sites"]
        if row["frames"]
    }
    # An arena that rules share is the first one's.
    assert placed == set(zip(SITE_IDS, (3, 3, 6, 5, 8, 8, 9), strict=True))
    named = {arena["name"]: arena["type"] for arena in today["arenas"] if arena["rule"] in (3, 5)}
    assert named == {"requests": "generation", "short lived": "bump"}
    assert today["served"]["system"] == {"calls": 3, "bytes": 3 * 64}
    assert today["served"]["jemalloc"] == {"calls": 5, "bytes": 5 * 80}


def test_the_shim_still_writes_every_member(today):
    assert members(stored(EXIT)) <= members(today)


def test_site_ids_keep_their_formula(today):
    old = stored(EXIT)["sites"]
    assert {row["frames"][0]["function"]: site_id(row["frames"]) for row in old} == SITE_IDS
    new = [row for row in today["sites"] if row["id"]]
    assert len(new) >= len(SITE_IDS)
    assert [row["id"] for row in new] == [site_id(row["frames"]) for row in new]


@pytest.mark.parametrize("path", [EXIT, RUNNING], ids=lambda path: path.name)
def test_a_stored_report_is_read(path):
    report = stored(path)
    assert snapshot(path) == report
    analysis = analysis_of(path)
    assert analysis.total_bytes == analysis.kernel_bytes == report["kernel"]["rss_bytes"]
    assert parts(analysis)["metadata"] == report["heap"]["metadata_bytes"]
    assert parts(analysis)["jemalloc"] == 96 * 1024
    assert {site.id for site in analysis.sites} - {None} == set(SITE_IDS.values())
    largest = analysis.sites_by_live[0]
    assert (largest.id, largest.chunks, largest.live_bytes) == (SITE_IDS["load_image"], 1, 2 << 20)
    assert "never matched: /srv/v1.rules:11: slab" in stats(path).stdout


def test_the_stored_live_file_gives_what_it_gave_while_its_process_ran():
    def sampled(report):
        totals = Counter()
        for row in report["sites"]:
            arena = report["arenas"][row["arena"]]
            frames = json.dumps([{**frame, "function": None} for frame in row["frames"]])
            for key in ("samples", "chunks", "live_bytes", "requested_bytes"):
                totals[row["id"], frames, arena["name"], arena["type"], arena["rule"], key] += row[
                    key
                ]
        return totals

    now, then = snapshot(LIVE), stored(RUNNING)
    for key in ("pid", "program", "policy", "check", "is_complete", "served", "frees", "rules"):
        assert now[key] == then[key]
    assert sampled(now) == sampled(then)
    assert (now["moment"], now["kernel"]) == ("ended", None)
    assert now["heap"] == {**then["heap"], "held_bytes": 3080192, "jemalloc_bytes": 400}
    assert {each for each in members(then) if "kernel" not in each[0]} <= members(now)


def test_the_stored_comparison_is_read_and_written_back():
    path = FORMATS / "comparison-v1.json"
    result = comparison.load(path)
    assert [each.allocator for each in result.contenders] == ["glibc", "mcxt"]
    assert result.contenders[0].figures["peak_bytes"].median == 9752576
    assert [phase.name for phase in result.contenders[1].runs[0].phases][-1] == "settle"
    assert without_additions(json.loads(comparison.to_json(result)), stored(path)) == stored(path)


def without_additions(new, old):
    if isinstance(old, dict):
        return {key: without_additions(new[key], each) for key, each in old.items()}
    if isinstance(old, list):
        return [without_additions(*pair) for pair in zip(new, old, strict=True)]
    return new
