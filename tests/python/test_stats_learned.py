"""What `mcxt stats` and the report say has been learned of each site."""

import json
import struct
from collections import Counter

import pytest
from stats_support import (
    MIB,
    made_arena,
    made_ledger,
    made_report,
    made_row,
    made_site,
    record,
    saved,
    site_in,
    snapshot,
    stats,
    watched,
)

from mcxt_tool.stats.analysis import analyse
from mcxt_tool.stats.ledger import read_ledger

RECORDS = 48000
GROUP = ("new_head", "new_body", "new_tail")
OTHERS = {
    "new_scratch": ("brief", False),
    "new_buffer": ("burst", False),
    "new_index": ("lasting", False),
    "new_mixed": ("lasting", False),
}
ONE, TWO = made_site(1), made_site(2)


@pytest.fixture(scope="module")
def bursts(compile_c):
    return compile_c("stats_bursts.c", "bursts", "-O1", "-g", "-Wl,--build-id")


@pytest.fixture(scope="module")
def documents(shim, bursts, tmp_path_factory):
    """Of one process, whose second burst was in the cohort."""
    report = tmp_path_factory.mktemp("learned") / "heap.json"
    with watched(shim, bursts, MCXT_STATS=report) as subject:
        subject.take("in groups", "in groups")
        live = snapshot(subject.pid)
        subject.finish()
    return {"live": live, "exit": json.loads(report.read_text())}


@pytest.fixture(params=["live", "exit"])
def document(request, documents):
    return documents[request.param]


def learned(document):
    analysis = analyse([document])
    names = {site.id: site.name for site in (*analysis.sites, *analysis.empty_sites)}
    return {names[row["id"]]: (row["lifetime"], row["in_cohort"]) for row in document["learned"]}


def cohort_of(document):
    (cohort,) = (arena for arena in document["arenas"] if arena["name"] == "cohort")
    return cohort


def test_each_site_with_enough_samples_has_its_lifetime(document):
    assert learned(document) == {**dict.fromkeys(GROUP, ("grouped", True)), **OTHERS}


def test_the_cohort_lists_its_sites(document):
    analysis, cohort = analyse([document]), cohort_of(document)
    assert cohort["type"] == "bump"
    assert sorted(site["id"] for site in cohort["sites"]) == sorted(
        site_in(analysis, name).id for name in GROUP
    )
    assert site_in(analysis, "new_body").arenas[0] == "cohort (bump)"


def test_totals_add_up_after_the_cohort_has_taken_over_blocks(shim, bursts, tmp_path):
    with watched(shim, bursts, MCXT_STATS=tmp_path / "heap.json") as subject:
        subject.take("in groups", "stay")
        live = snapshot(subject.pid)
        subject.finish()
    groups, lasting, buffers = (RECORDS * size for size in (96 + 192 + 128, 32 + 320 / 3, 160))
    for document in (live, snapshot(tmp_path / "heap.json")):
        total = groups * 17 / 16 + 2 * lasting + buffers
        assert document["heap"]["live_bytes"] == pytest.approx(total, rel=0.02)
        # It has some of the first burst's survivors, which were born in slabs.
        assert cohort_of(document)["live_bytes"] > groups * 1.02
        sampled = Counter()
        for row in document["sites"]:
            sampled[row["arena"]] += row["live_bytes"]
        for index, arena in enumerate(document["arenas"]):
            assert sampled[index] == pytest.approx(arena["live_bytes"], rel=0.03, abs=MIB / 3)
            assert arena["peak_bytes"] is None or arena["held_bytes"] <= arena["peak_bytes"]
        analysis = analyse([document])
        assert analysis.total_bytes == pytest.approx(analysis.kernel_bytes, rel=0.05)


def test_the_text_says_it_in_words_and_offers_the_cohort_no_rule(document, tmp_path):
    report = saved(tmp_path / "heap.json", document)
    text = stats(report, "--by", "live", "--top", 0).stdout
    words = "learned: a few survive in groups; now side by side in the cohort\n"
    assert text.count(words) == len(GROUP)
    assert "learned: lasts\n" in text
    assert "learned: dies soon\n" in text.split("Sites that hold nothing now")[1]
    analysis = analyse([document])
    assert site_in(analysis, "new_body").id not in text
    assert f"rule: slab site={site_in(analysis, 'new_index').id}" in text
    assert "hold nothing" not in stats(report).stdout
    assert "a few survive in groups" in stats(report, "--html", "-").stdout


def test_a_text_report_says_it_too(shim, bursts, tmp_path):
    with watched(shim, bursts, MCXT_LIVE=None, MCXT_STATS=tmp_path / "heap.txt") as subject:
        subject.take("one by one")
        subject.finish()
    sections = (tmp_path / "heap.txt").read_text().split("\n\n")
    by_title = {section.split("\n")[0]: section for section in sections}
    assert "new_scratch" in by_title["learned: dies soon"]
    assert "new_buffer" in by_title["learned: dies with the burst"]
    assert "new_body" in by_title["learned: a few survive one by one"]
    assert "new_index" in by_title["learned: lasts"]


def test_a_later_lesson_replaces_an_earlier_one_in_place(shim, bursts):
    def records(folder):
        with next(folder.iterdir()).open("rb") as file:
            ids = Counter(site.id for site in read_ledger(file, "it").sites.values())
        return set(ids.values())

    with watched(shim, bursts) as subject:
        subject.take("in groups")
        assert learned(snapshot(subject.pid))["new_body"] == ("grouped", True)
        subject.take("one by one")
        assert records(subject.folder) == {1}
        document = snapshot(subject.kill())
    assert learned(document) == {**dict.fromkeys(GROUP, ("alone", False)), **OTHERS}
    assert cohort_of(document)["sites"] == []
    assert site_in(analyse([document]), "new_body").rule.startswith("slab ")


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        (b"", []),
        (bytes([0, 0]), []),
        (bytes([5, 0]), [("lasting", False)]),
        (bytes([0, 1]), [(None, True)]),
        (bytes([99, 1]), [(None, True)]),
    ],
)
def test_a_site_record_may_be_older_or_newer(tmp_path, tail, expected):
    site = record(2, struct.pack("<IIQ64x", 1, 0, 10) + tail)
    (tmp_path / "made.live").write_bytes(made_ledger(site))
    rows = snapshot(tmp_path / "made.live")["learned"]
    assert [(row["lifetime"], row["in_cohort"]) for row in rows] == expected


def taught(live, lifetime, in_cohort):
    lessons = [{**ONE, "lifetime": lifetime, "in_cohort": in_cohort}]
    return made_report([made_arena(live)], [made_row(ONE, live)], learned=lessons)


def test_the_process_where_a_site_holds_most_speaks_for_it():
    untaught = made_report([made_arena(9000)], [made_row(ONE, 9000)])
    reports = [taught(100, "grouped", True), taught(900, "lasting", False), untaught]
    for order in (reports, reports[::-1]):
        assert analyse(order).sites[0].lesson.words == "lasts"


def test_a_lifetime_from_a_newer_release_is_passed_over():
    (site,) = analyse([taught(100, "\x1b[2Jseasonal", True)]).sites
    assert site.lesson.words == "now side by side in the cohort"


def test_a_damaged_lesson_is_named(tmp_path):
    report = saved(tmp_path / "heap.json", taught(100, "brief", "yes"))
    assert "learned[0].in_cohort is not true or false" in stats(report, status=2).stderr


def test_the_cohort_is_not_the_own_arena_of_its_only_site():
    cohort = made_arena(100, 5000, name="cohort", kind="bump", sites=[ONE])
    sites = analyse([made_report([cohort], [made_row(TWO, 100)])]).sites
    assert [(site.name, site.pinned_bytes) for site in sites] == [
        ("site2", 0),
        ("(unattributed)", 5000),
    ]
