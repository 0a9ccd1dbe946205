"""The arithmetic and wording of a comparison."""

from dataclasses import replace

import pytest

from mcxt_tool.compare import limits, series
from mcxt_tool.compare.figures import figures
from mcxt_tool.compare.report import render
from mcxt_tool.compare.verdict import remarks, verdict
from mcxt_tool.comparison import MIB, Comparison, Contender, Run, Sample, Service

STOCK = [(100, 80, 60, 1.0), (100, 80, 60, 1.4)]
AUTO = [(109, 40, 15, 0.9), (111, 40, 15, 1.1)]


def run(*numbers, **others):
    *mib, cpu = numbers
    samples = [Sample(second, MIB) for second in range(100)]
    plain = Run(0, *([size * MIB for size in mib] or [None] * 3), cpu, 2.0, [], samples)
    return replace(plain, **others)


def twice(*numbers, **others):
    return [run(*numbers, **others)] * 2


def comparison(baseline="stock", allocator=None, **numbers):
    runs = {
        name: [each if isinstance(each, Run) else run(*each) for each in rows]
        for name, rows in numbers.items()
    }
    contenders = {
        name: Contender(name, {}, allocator, None, figures(own, runs[baseline]), own)
        for name, own in runs.items()
    }
    everyone, base = list(contenders.values()), contenders[baseline]
    words = verdict(everyone, base), remarks(everyone, base)
    return Comparison(["true"], None, baseline, everyone, *words, is_complete=True)


def series_of(points):
    result = series.Series()
    for point in points:
        result.add(Sample(*point))
    return result


def test_mean_is_weighted_by_time():
    points = [(0, 100), (1, 100), (1, 10), (2, 10), (10, 10)]
    assert series_of(points).summary(largest_rss=120) == (120, 19, 10)


def test_settled_ignores_a_sample_taken_during_exit():
    assert series_of([*((second, 50) for second in range(9)), (9, 1)]).summary(0).settled == 50


def test_long_run_is_thinned_and_keeps_its_extremes(monkeypatch):
    monkeypatch.setattr(series, "MOST_SAMPLES_HELD", 2000)
    long = series_of((t, {1234: 900, 4321: 1}.get(t, 100 + t % 3)) for t in range(10_000))
    assert len(long.samples) <= 2000
    assert long.summary(0) == (900, 101, 101)
    kept = series.thin(long.samples)
    assert 250 < len(kept) <= 500
    assert {Sample(0, 100), Sample(1234, 900), Sample(4321, 1), Sample(9999, 100)} <= set(kept)
    assert kept == sorted(kept, key=lambda sample: sample.seconds)


def test_table_and_verdict():
    text = render(comparison(allocator="a|<b>\x1b", stock=STOCK, auto=AUTO))
    header, rule, first, second, blank, sentence = text.splitlines()

    assert len({len(header), len(rule), len(first), len(second)}) == 1
    assert set(rule) == set("|-: ")
    assert first.startswith("| stock     | a\\|\\<b>\\x1b | 100.0 ±0.0 (1.00x) |")
    assert [cell.strip() for cell in second.split(" | ")[2:6]] == [
        "110.0 ±1.0 (1.10x)",
        "40.0 ±0.0 (0.50x)",
        "15.0 ±0.0 (0.25x)",
        "1.00 ±0.10 (same)",
    ]
    assert blank == ""
    assert sentence == (
        "Against stock, auto has 10% more peak RSS, 50% less mean RSS, 75% less settled RSS "
        "and the same CPU time."
    )


def test_verdict_when_the_shim_is_the_baseline():
    assert comparison("auto", stock=STOCK, auto=AUTO).verdict.startswith("Against auto, stock has")


@pytest.mark.parametrize(("settled", "is_named"), [(14, True), (16, False)])
def test_a_clear_winner_is_named(settled, is_named):
    result = comparison(stock=STOCK, auto=AUTO, peer=[(90, 30, 10, 1), (90, 30, settled, 1)])
    assert result.notes == ["Of all the contenders, peer has the least settled RSS."] * is_named


def test_peers_that_tie_are_named_if_they_beat_the_shim():
    peers = {"one": twice(90, 30, 10, 1), "two": twice(90, 30, 10, 1), "near": twice(90, 30, 14, 1)}
    assert comparison(stock=STOCK, auto=AUTO, **peers).notes == [
        "one and two have less settled RSS than auto."
    ]


def test_no_verdict_on_runs_too_short_to_sample():
    assert "could not be read" in comparison(stock=[(0.01,)], auto=[(0.02,)]).verdict
    result = comparison(stock=[run(0.01, wall_seconds=0.01)], auto=[run(0.02, wall_seconds=0.02)])
    assert render(result).endswith("\n\nThe command ends too soon for its memory to be measured.")
    assert "does not pass" in limits.breaches(result, ["auto"], [limits.parse("2")])[0]


@pytest.mark.parametrize(
    ("limit", "breaches"),
    [("1.1", 0), ("1.05", 1), ("0.3", 2), ("settled=0.3", 0), ("cpu=1", 0), ("cpu=0.9", 1)],
)
def test_limits_count_no_difference_as_one(limit, breaches):
    result = comparison(stock=STOCK, auto=AUTO)
    assert len(limits.breaches(result, ["auto"], [limits.parse(limit)])) == breaches


@pytest.mark.parametrize(
    ("seconds", "course", "is_still"),
    [
        (2, lambda left: 20 if left < 1 else 100, True),
        (2, lambda left: 20 if left < 0.3 else 100, False),
        (2, lambda left: 1 if left < 0.015 else 100, True),
        (2, lambda left: min(100, 1 + 100 * left), False),
        (2, lambda left: 100 + round(left * 100) % 3, True),
        (20, lambda left: 210 - 10 * left, False),
        (5, lambda left: min(490, 460 + 50 * left), False),
        (0.3, lambda left: 100, False),
        (60, lambda left: 20 if left < 1 else 100, False),
        (600, lambda left: 20 if left < 6 else 100, True),
    ],
    ids=[
        "rests",
        "pauses",
        "exits",
        "falls",
        "ripples",
        "grows",
        "sinks",
        "short",
        "long pauses",
        "long rests",
    ],
)
def test_holding_still(seconds, course, is_still):
    times = (tick / 100 for tick in range(int(seconds * 100) + 1))
    whole = series_of((time, round(course(seconds - time) * MIB)) for time in times)
    assert whole.has_held_still(whole.summary(0).settled) == is_still


@pytest.mark.parametrize("restless", ["stock", "auto"])
def test_teardown_on_either_side_gives_no_ratio(restless):
    result = comparison(
        stock=twice(500, 400, 4, 1, held_still=restless != "stock"),
        auto=twice(500, 200, 490, 1, held_still=restless != "auto"),
    )
    assert result.verdict == (
        "Against stock, auto has the same peak RSS, 50% less mean RSS and the same CPU time."
    )
    assert result.notes == [
        f"Memory did not hold still before the exit under {restless}, so the last samples may "
        "show only the teardown: settled RSS is left out."
    ]
    assert "490.0 ±0.0 (at exit)" in render(result)
    assert limits.breaches(result, ["auto"], [limits.parse("1.1")]) == []
    (named,) = limits.breaches(result, ["auto"], [limits.parse("settled=1.1")])
    assert "too unsettled to say how far" in named
    bare, by_name = limits.parse("1.1"), limits.parse("settled=1.1")
    told = [limits.waivers(result, ["auto"], each) for each in ([], [bare], [bare, by_name])]
    assert list(map(len, told)) == [0, 1, 0]


def test_a_teardown_does_not_make_a_winner():
    peers = {"tidy": twice(90, 70, 1, 1, held_still=False), "lean": twice(90, 30, 20, 1)}
    notes = comparison(stock=STOCK, auto=AUTO, **peers).notes
    assert notes[-1] == "Of all the contenders, lean has the least mean RSS."


@pytest.mark.parametrize(
    ("cpu", "ending"), [(0.03, "peak RSS and 4.0 times the settled RSS."), (2, "(against 0.01 s).")]
)
def test_few_samples_and_few_ticks_give_no_percentage(cpu, ending):
    few = [Sample(second, MIB) for second in range(6)]
    result = comparison(stock=twice(9, 4, 2, 0.01, samples=few), auto=twice(9, 8, 8, cpu))
    assert result.verdict.endswith(ending)
    assert "%" not in result.verdict
    assert render(result).count("(brief)") == 4


@pytest.mark.parametrize(
    ("faults", "system", "breaches", "notes"),
    [
        (50_000, 0.4, 2, ["auto costs 5.0 times the page faults and 100% more system time."]),
        (15_000, 0.21, 1, ["auto costs 50% more page faults."]),
        (10_500, 0.1, 0, []),
    ],
)
def test_costs_are_told_when_they_rise(faults, system, breaches, notes):
    result = comparison(
        stock=twice(9, 9, 9, 1, page_faults=10_000, system_seconds=0.2),
        auto=twice(9, 9, 9, 1, page_faults=faults, system_seconds=system),
    )
    assert result.notes == notes
    checked = [limits.parse("faults=1.1"), limits.parse("system=1.1")]
    assert len(limits.breaches(result, ["auto"], checked)) == breaches


@pytest.mark.parametrize(
    ("course", "peak", "is_known"),
    [([2, 4, 6, 8, 10], 10, False), ([2, 4, 6, 8, 10], 12, True), ([2, 4, 6, 10, 10], 10, True)],
    ids=["climbs", "the kernel knows more", "levels off"],
)
def test_peak_of_a_brief_run(course, peak, is_known):
    samples = [Sample(i / 200, mib * MIB) for i, mib in enumerate(course)]
    result = comparison(
        stock=twice(peak, 5, 6, 0.02, samples=samples, held_still=False), auto=twice(15, 5, 6, 0.02)
    )
    assert ("more peak RSS" in result.verdict) == is_known
    assert ("ends too soon" in result.verdict) != is_known
    left_out = "mean RSS and CPU time." if is_known else "peak RSS, mean RSS and CPU time."
    assert result.notes[0] == f"The runs are too brief to compare {left_out}"


@pytest.mark.parametrize(("stock", "auto", "breaches"), [(0, 0.004, 0), (0.01, 0.05, 0), (0, 1, 1)])
def test_a_few_ticks_of_system_time_breach_no_limit(stock, auto, breaches):
    result = comparison(
        stock=twice(9, 9, 9, 2, system_seconds=stock), auto=twice(9, 9, 9, 2, system_seconds=auto)
    )
    assert len(limits.breaches(result, ["auto"], [limits.parse("system=1.5")])) == breaches


@pytest.mark.parametrize(
    ("stock", "auto", "words", "above", "below"),
    [
        (0, 5, "5 n (against 0)", "is 5 where the baseline's is 0", None),
        (0, 0, "the same n", None, None),
        (5, 0, "100% less n", None, "is 0.000x the baseline's"),
    ],
)
def test_a_figure_of_zero(stock, auto, words, above, below):
    result = comparison(
        stock=twice(9, 9, 9, 1, load_figures={"n": stock}),
        auto=twice(9, 9, 9, 1, load_figures={"n": auto}),
    )
    result = replace(result, service=Service(figure_patterns={"n": "(.)"}))
    assert f"Under auto, the load reports {words}." in render(result)
    for limit, breach in [(limits.parse("n=1.1"), above), (limits.parse_floor("n=0.9"), below)]:
        found = limits.breaches(result, ["auto"], [limit])
        assert breach in found[0] if breach else found == []
