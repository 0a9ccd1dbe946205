"""mcxt compare --plot."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import made_up
import matplotlib
import pytest
from made_up import HOSTILE, SPELT_OUT, comparison, contender

from mcxt_tool.errors import CommandError
from mcxt_tool.pictures import plot, timeline

SIGNATURES = {"a.png": b"\x89PNG", "a.svg": b"<?xml", "a.PDF": b"%PDF"}


@pytest.fixture
def texts(tmp_path, monkeypatch):
    """What the plot says.  Mathematics would come out in pieces."""
    monkeypatch.setitem(plot.THEME, "svg.fonttype", "none")

    def texts_(subject):
        plot.write(subject, tmp_path / "a.svg")
        return [each.text for each in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]

    return texts_


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_suffix_picks_the_format(tmp_path, name):
    path = tmp_path / name
    plot.write(made_up.crowd(), path)
    assert path.read_bytes().startswith(SIGNATURES[name])
    assert not re.search(rb"CreationDate|dc:date", path.read_bytes())


@pytest.mark.parametrize("name", ["a.jpg", "a", "png"])
def test_refuses_other_suffixes(name):
    with pytest.raises(CommandError, match=r"must end in \.png, \.svg or \.pdf"):
        plot.check(name)


def test_names_the_python_that_lacks_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(
        CommandError, match=re.escape(f"{sys.executable} -m pip install matplotlib")
    ):
        plot.check("a.png")


def test_importing_does_not_load_matplotlib():
    code = "import sys, mcxt_tool.pictures.page, mcxt_tool.pictures.plot; print(*sys.modules)"
    scripts = Path(plot.__file__).parents[2]
    assert "matplotlib" not in subprocess.check_output(
        [sys.executable, "-c", code], cwd=scripts, text=True
    )


def test_labels_the_lines_and_the_phases(texts):
    expected = {"stock: 80.0 MiB", "mcxt-auto: 20.0 MiB", "load", "settle", "server settles lower."}
    assert expected <= set(texts(comparison()))


@pytest.mark.filterwarnings("error::UserWarning")
def test_names_stay_text(texts):
    found = texts(comparison(contender("$x^2$ 名", 80), contender("\\$a\\$", 9), text=HOSTILE))
    assert {"$x^2$ 名: 80.0 MiB", "\\$a\\$: 9.0 MiB", f"{SPELT_OUT} settles lower."} <= set(found)


def test_ignores_the_users_style(texts):
    with matplotlib.rc_context({"text.usetex": True}):
        assert "stock: 80.0 MiB" in texts(comparison())


def test_a_failure_is_named_and_not_drawn(texts):
    found = texts(comparison(contender("stock", 80), contender("shim", 1, failure="crashed")))
    assert "shim: 1.0 MiB" not in found
    assert "Not drawn: shim (failed)" in " ".join(found)


def test_says_when_there_is_nothing_to_draw(texts):
    assert "No run has memory figures to draw." in texts(comparison(contender("stock")))


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (0.03, "0 0.005 0.01 0.015 0.02 0.025 0.03"),
        (9, "0 2 4 6 8"),
        (2600, "0 500 1000 1500 2000 2500"),
    ],
)
def test_ticks_are_round(end, expected):
    assert " ".join(f"{tick:g}" for tick in timeline.ticks(end)) == expected


def test_a_teardown_is_not_labelled_as_settled(texts):
    restless = contender("restless", 20)
    restless.runs[0] = replace(restless.runs[0], held_still=False)
    labels = set(texts(comparison(contender("stock", 80), restless)))
    assert {"stock: 80.0 MiB", "restless: not settled"} <= labels
