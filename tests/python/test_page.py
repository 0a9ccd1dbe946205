"""The HTML page, as Chromium shows it."""

from dataclasses import replace
from itertools import pairwise

import made_up
import pytest
from browser import Browser
from made_up import HOSTILE, LONG_NAME, SPELT_OUT, analysis, comparison, contender, site

from mcxt_tool.comparison import MIB, Comparison
from mcxt_tool.pictures import heap_tables, page

# As text, each column would sort in another order than as numbers.
SITES = (site("beta", 2 * MIB, 900), site("gamma", 10240, 3 * MIB, 12), site("alpha", 900, 10240))
OVERFLOWS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    def show_(subject, **options):
        path = tmp_path / "page.html"
        (page.write if isinstance(subject, Comparison) else page.write_stats)(subject, path)
        browser.open(path, **options)
        assert browser.requests() == [path.as_uri()]
        assert browser.complaints() == []
        return browser

    return show_


def site_names(browser):
    return browser.each(".sites summary code")


def test_shows_the_verdict_and_the_figures(show):
    shown = show(comparison())
    assert shown.each(".verdict") == ["server settles lower."]
    assert shown.each("[data-title='Settled RSS'] span") == ["80.0 MiB", "20.0 ±10.0 MiB"]
    assert shown.each("[data-title='Settled RSS'] > :last-child") == ["baseline", "0.25x"]
    assert shown.each("[data-title='Peak RSS'] > :last-child") == ["baseline", "same"]
    assert {"load", "settle"} <= set(shown.each(".chart text"))


def test_a_ratio_in_doubt_is_not_shown(show):
    stock, shim = contender("stock", 80), contender("shim", 20)
    shim.figures["settled_bytes"] = replace(shim.figures["settled_bytes"], doubt="unsettled")
    shown = show(comparison(stock, shim))
    assert shown.each("[data-title='Settled RSS'] > :last-child") == ["baseline", "at exit"]


@pytest.mark.parametrize("width", [360, 720, 1100])
def test_many_columns_fit(show, width):
    result = comparison()
    for name in ("p99", "requests/s", "errors"):
        result.service.figure_patterns[name] = "(.)"
    assert not show(result, width=width).evaluate(OVERFLOWS)


def test_hover_and_keys_read_the_median_run(show):
    shown = show(comparison())
    shown.point_at(".chart", across=0.25)
    seconds = float(shown.each(".readout strong")[0].split()[0])
    assert seconds == pytest.approx(2.5, abs=0.05)
    assert float(shown.each(".readout span")[1].split()[0]) == pytest.approx(20 * seconds, abs=0.2)
    shown.press("Tab")
    shown.press("End")
    assert shown.each(".readout span") == ["stock", "80.0 MiB", "mcxt-auto", "20.0 MiB"]


def test_sorts_by_mouse(show):
    shown = show(analysis(*SITES))
    assert site_names(shown) == ["beta", "gamma", "alpha"]
    shown.click(".sites th:nth-child(3) button")
    assert site_names(shown) == ["gamma", "alpha", "beta"]
    shown.click(".sites th:nth-child(3) button")
    assert site_names(shown) == ["beta", "alpha", "gamma"]
    assert shown.each("[aria-sort]", "[e.textContent, e.ariaSort]") == [["Live", "ascending"]]


def test_sorts_by_keyboard(show):
    shown = show(analysis(*SITES))
    shown.press("Tab")
    shown.press("Enter")
    assert site_names(shown) == ["alpha", "beta", "gamma"]


def test_marks_estimates(show):
    shown = show(analysis(*SITES))
    assert shown.each("[data-title=Live]") == ["900 B", "~3.0 MiB", "10.0 KiB"]
    assert shown.each("[data-title=Pinned]") == ["~2.0 MiB", "~10.0 KiB", "~900 B"]
    assert shown.each(".parts td:nth-child(2)")[-2:] == ["30.0 MiB", "~10.0 MiB"]


@pytest.mark.parametrize(
    ("block", "text"), [(1, "beta  a.c:7\nlibc.so.6+0x20"), (2, "slab site=0000000000200000")]
)
def test_copies_the_stack_and_the_rule(show, block, text):
    shown = show(analysis(*SITES))
    shown.call(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    shown.click(".sites summary")
    shown.click(f".sites .copyable:nth-of-type({block}) button")
    assert shown.evaluate("navigator.clipboard.readText()") == text


def test_keeps_the_leaders_of_both_rankings(show):
    count = heap_tables.MOST_SITES + 10
    pinning = [site(f"pins{i}", 9000 - i, 9000 - i) for i in range(count)]
    shown = show(analysis(*pinning, site("large", 0, MIB)))
    assert site_names(shown)[-2:] == [f"pins{heap_tables.MOST_SITES - 1}", "large"]
    assert "left out: 10," in shown.each("main")[0]


def test_hostile_comparison_stays_text(show):
    failed = contender("failed", 1, failure=HOSTILE)
    shown = show(comparison(contender(HOSTILE, 80), failed, text=HOSTILE))
    shown.point_at(".chart")
    for selector in ("h1", ".verdict", ".contenders tbody th", ".failure", ".readout", "dd"):
        assert SPELT_OUT[:35] in shown.each(selector)[0]
    assert shown.each(".readout .name") == [SPELT_OUT]
    assert shown.each("img, script", "e.tagName") == ["SCRIPT"]
    assert not set(shown.each("html")[0]) & set("\x1b\u202e")


def test_hostile_symbol_stays_text(show):
    shown = show(analysis(replace(site(HOSTILE, 1, 1), rule=HOSTILE), text=HOSTILE))
    assert site_names(shown) == shown.each("h1 code") == [SPELT_OUT]
    assert shown.each("pre") == [f"{SPELT_OUT}  a.c:7\nlibc.so.6+0x20", SPELT_OUT]
    assert shown.each("img, script", "e.tagName") == ["SCRIPT"]


def test_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):
    path = tmp_path / "page.html"
    page.write(comparison(), path)
    path.write_text(path.read_text().replace("<main>", "<main><script>ran = 1</script>"))
    browser.open(path)
    assert browser.evaluate("typeof ran") == "undefined"
    assert "Content Security Policy" in str(browser.complaints())


def test_reads_without_scripts(show):
    shown = show(analysis(*SITES), scripts=False)
    assert shown.each("button") == []
    shown.click(".sites summary")
    assert shown.each("pre", "e.checkVisibility()")[:3] == [True, True, False]
    assert len(show(comparison(), scripts=False).each("polyline")) == 2


@pytest.mark.parametrize("width", [360, 1100])
def test_a_crowd_fits_and_is_told_apart_without_colour(show, width):
    shown = show(made_up.crowd(), width=width)
    for across in (0.45, 0.55):
        shown.point_at(".chart", across)
        assert shown.each(".readout", "e.getBoundingClientRect().left")[0] > 0
        assert not shown.evaluate(OVERFLOWS)
    dashes = shown.each("polyline", "getComputedStyle(e).strokeDasharray")
    assert len(set(dashes)) == len(dashes) == 9
    labels = shown.each(".marks text", "e.getBoundingClientRect().toJSON()")
    labels.sort(key=lambda box: box["top"])
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise(labels))


def test_long_names_fit_a_narrow_screen(show):
    shown = show(analysis(site(LONG_NAME, 1, 1)), width=360)
    shown.click(".sites summary")
    assert LONG_NAME in shown.each("pre")[0]
    assert not shown.evaluate(OVERFLOWS)


def test_a_failure_is_named_and_not_drawn(show):
    shown = show(comparison(contender("stock", 80), contender("shim", 1, failure="crashed")))
    assert shown.each("polyline", "e.dataset.name") == ["stock"]
    assert shown.each(".failure") == ["Failed: it crashed."]
    assert "shim (failed)" in shown.each("figcaption")[0]


def test_says_what_is_missing(show):
    text = show(comparison(contender("stock"))).each("main")[0]
    for words in ("not measured", "No run has memory figures", "no report"):
        assert words in text


def test_a_damaged_report_leaves_the_rest(show):
    shown = show(comparison(contender("shim", 80, reports=[{"format": "mcxt-stats"}])))
    assert "cannot be read" in shown.each(".heap")[0]
    assert len(shown.each("polyline")) == 1


def luminance(colour):
    channels = (int(word) / 255 for word in colour.removeprefix("rgb(")[:-1].split(","))
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast(show, scheme):
    shown = show(made_up.crowd(), scheme=scheme)
    paper = luminance(shown.each("body", "getComputedStyle(e).backgroundColor")[0])
    assert (paper > 0.5) == (scheme == "light")
    inks = shown.each("main *", "getComputedStyle(e)[e.tagName == 'text' ? 'fill' : 'color']")
    for ink in set(inks):
        darker, lighter = sorted([paper, luminance(ink)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, ink
