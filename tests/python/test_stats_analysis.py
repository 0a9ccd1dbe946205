"""The arithmetic of `mcxt stats`, on made-up reports and live files."""

import random
import struct

import pytest
from stats_support import (
    KIB,
    MIB,
    made_arena,
    made_ledger,
    made_report,
    made_row,
    made_site,
    parts,
    record,
    saved,
    stats,
)

from mcxt_tool.errors import CommandError
from mcxt_tool.stats.analysis import analyse
from mcxt_tool.stats.diff import site_changes
from mcxt_tool.stats.sources import read_source

ONE, TWO = made_site(1), made_site(2)
BLOCK_AT = 1 << 30


def pinned_by_name(*arguments):
    return {site.name: site.pinned_bytes for site in analyse([made_report(*arguments)]).sites}


@pytest.mark.parametrize(
    ("pinned", "expected"),
    [
        (200, {"site1": 150, "site2": 50}),
        (600, {"site1": 450, "site2": 150}),
        (1000, {"site1": 600, "site2": 200, "(unattributed)": 200}),
    ],
)
def test_pinned_bytes_are_scaled_to_the_arena_but_at_most_doubled(pinned, expected):
    arena = made_arena(2000, pinned, sites=[ONE, TWO])
    assert pinned_by_name([arena], [made_row(ONE, 1000, 300), made_row(TWO, 1000, 100)]) == expected


def test_an_arena_s_only_site_gets_what_the_samples_missed():
    assert pinned_by_name([made_arena(64, 4032, sites=[ONE])]) == {"site1": 4032}
    common = made_arena(64, 4032, sites=[ONE], name="common")
    assert pinned_by_name([common]) == {"(unattributed)": 4032}


def test_no_rule_is_offered_for_a_site_with_nothing_live():
    before = analyse([made_report([made_arena(640)], [made_row(ONE, 640)])])
    after = analyse([made_report([made_arena(64, 4032, sites=[TWO])])])
    assert [site.rule for site in before.sites] == ["aset site=0000000000000001"]
    assert [site.rule for site in after.sites] == [None]
    assert [site.rule for site in site_changes(before, after)] == [None, None]


def test_a_site_is_not_blamed_for_empty_pages():
    arena = {**made_arena(2000, 9000), "gap_bytes": 1000, "empty_bytes": 8000}
    rows = [
        {**made_row(ONE, 1000, 8200), "gap_bytes": 200},
        {**made_row(TWO, 1000, 800), "gap_bytes": 800},
    ]
    assert pinned_by_name([arena], rows) == {"site1": 200, "site2": 800}
    sizes = parts(analyse([made_report([arena], rows, cached=500)]))
    assert (sizes["live"], sizes["pinned"], sizes["cached"]) == (2000, 1000, 8500)


def with_thread_caches(size, arenas, rows=()):
    pages = {"returned_bytes": 0, "refaulted_bytes": 0, "elapsed_ms": 0}
    report = made_report(arenas, rows, threads=2, pages=pages)
    report["heap"]["thread_cache_bytes"] = size
    return analyse([report])


def test_with_no_survivor_nothing_is_pinned():
    analysis = with_thread_caches(1000, [made_arena(1000, 7000, sites=[ONE])])
    sizes = parts(analysis)
    assert (sizes["live"], sizes["pinned"], sizes["thread_caches"]) == (0, 0, 8000)
    assert analysis.sites == ()


def test_the_gaps_of_cached_chunks_come_from_where_no_sample_is():
    arenas = [made_arena(1000, 3000), made_arena(1000, 3000, name="common")]
    analysis = with_thread_caches(1000, arenas, [made_row(ONE, 1000, 3000)])
    assert [(site.name, site.pinned_bytes) for site in analysis.sites] == [("site1", 3000)]
    assert parts(analysis)["thread_caches"] == 4000


def test_the_remainder_comes_after_the_sites_and_is_never_cut_off(tmp_path):
    rows = [made_row(ONE, 1000, 300), made_row(TWO, 1000, 100)]
    report = saved(tmp_path / "heap.json", made_report([made_arena(2000, 9000)], rows))
    text = stats(report, "--by", "pinned", "--top", 1).stdout
    assert text.index("site1") < text.index("and 1 more") < text.index("(unattributed)")


def test_a_site_has_one_row_over_all_arenas_and_processes():
    arenas = [made_arena(640, name="common"), made_arena(6400, kind="slab")]
    report = made_report(arenas, [made_row(ONE, 640, samples=0), made_row(ONE, 6400, arena=1)])
    (site,) = analyse([report, report]).sites
    assert (site.live_bytes, site.chunks, site.is_estimate) == (14080, 220, True)
    assert site.arenas == ("own (slab)", "common (aset)")
    assert site.rule == "slab site=0000000000000001"


def test_an_untouched_chunk_does_not_hide_the_overhead_of_small_ones():
    rows = [made_row(ONE, 4 * MIB, requested=3 * MIB), made_row(TWO, 100 * MIB, samples=0)]
    analysis = analyse([made_report([made_arena(104 * MIB, MIB, held=5 * MIB)], rows)])
    assert [parts(analysis)[key] for key in ("live", "overhead", "pinned")] == [3 * MIB, MIB, MIB]
    assert analysis.untouched_bytes == 100 * MIB
    assert "files" not in parts(analysis)


def test_the_cache_is_no_larger_than_the_memory_that_is_left():
    report = made_report([made_arena(8 * MIB)], anonymous=10 * MIB, cached=5 * MIB)
    analysis = analyse([report])
    assert (parts(analysis)["cached"], parts(analysis)["anonymous"]) == (2 * MIB, 0)
    assert (analysis.total_bytes, analysis.notes) == (11 * MIB, ())


def test_a_mismatch_is_shown():
    analysis = analyse([made_report([made_arena(20 * MIB)], anonymous=10 * MIB)])
    assert (analysis.total_bytes, analysis.kernel_bytes) == (21 * MIB, 11 * MIB)
    assert "but the kernel counts 11.0 MiB" in analysis.notes[0]


def sample(site, space, slack=0):
    return site << 44 | space // 8 << 29 | slack


def small_ledger(**header):
    """A block with 32 KiB resident and 8 published as live, a large chunk, and strays."""
    block = struct.pack("<QQIIIHBB", BLOCK_AT, 64 * KIB, 8 * KIB, 32 * KIB, 0, 5, 1, 1)
    large = struct.pack("<QQQIHBB", 2 * BLOCK_AT, MIB, MIB - 100, 2, 5, 2, 1)
    torn = struct.pack("<QQQIHBB", 3 * BLOCK_AT, MIB, 0, 0, 5, 1, 0)
    samples = [sample(1, 64, 16), sample(0, 8 * KIB), *[0] * 14, sample(1, 64)]
    return made_ledger(
        record(1, b"app\0/bin/app\0abcd\0"),
        record(2, struct.pack("<IIQ8Q", 1, 1, 0xA, 312, 0x99, *[0] * 6)),
        record(2, struct.pack("<IIQ8Q", 2, 1, 0xB, 1, 0x77, *[0] * 6) + b"a later field"),
        record(99, b"a later kind"),
        record(3, struct.pack("<II", 5, 0) + b"mine\0"),
        record(6, struct.pack("<17Q", *[0] * 16, 500)),
        record(6, struct.pack("<17Q", *[0] * 16, 2**64 - 200)),
        record(7, (block + block + large + torn).ljust(128 * 32, b"\0")),
        record(8, struct.pack("<18Q", BLOCK_AT // 4096, *samples).ljust(513 * 8, b"\0")),
        **header,
    )


def read_bytes(tmp_path, content):
    (tmp_path / "made.live").write_bytes(content)
    return list(read_source(str(tmp_path / "made.live"), with_children=False).documents.values())


def test_samples_are_weighed_and_strays_dropped(tmp_path):
    (document,) = read_bytes(tmp_path, small_ledger())
    columns = "samples", "chunks", "live_bytes", "requested_bytes", "pinned_bytes"
    assert {row["id"]: [row[key] for key in columns] for row in document["sites"]} == {
        "000000000000000a": [1, 64, 4 * KIB, 3 * KIB, 12 * KIB],
        "000000000000000b": [0, 1, MIB, MIB - 100, 0],
        None: [0, 1, 8 * KIB, 8 * KIB, 24 * KIB],
    }
    (arena,) = document["arenas"]
    assert (arena["name"], arena["pinned_bytes"]) == ("mine", 20 * KIB)
    assert (arena["live_bytes"], arena["held_bytes"]) == (MIB + 12 * KIB, MIB + 32 * KIB)
    assert document["heap"]["jemalloc_bytes"] == 300


def test_an_incomplete_ledger_gets_a_note(tmp_path):
    assert "ran out of room" in analyse(read_bytes(tmp_path, small_ledger(flags=2))).notes[-1]


def test_damage_to_a_live_file_gives_a_result_or_a_message(tmp_path):
    chance = random.Random(1)
    whole = small_ledger()
    targets = [index for index in range(len(whole)) if any(whole[max(index - 7, 0) : index + 1])]
    refusals = 0
    for _ in range(300):
        content = bytearray(whole)
        for index in chance.sample(targets, 3):
            content[index] = chance.choice([0, 1, 255, chance.randrange(256)])
        try:
            analyse(read_bytes(tmp_path, content))
        except CommandError:
            refusals += 1
    assert 0 < refusals < 300
