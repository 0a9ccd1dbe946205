"""The settings that `mcxt stats` names, on made-up reports."""

import re

import pytest
from stats_support import MIB, made_arena, made_report

from mcxt_tool.stats.analysis import analyse


def report(*, refaulted=0, seconds=10, cached=0, in_threads=0, live=50, **members):
    """Sizes are in MiB."""
    pages = {"returned_bytes": refaulted * MIB, "refaulted_bytes": refaulted * MIB}
    made = made_report(
        [made_arena((live + in_threads) * MIB)],
        cached=cached * MIB,
        threads=1,
        pages={**pages, "elapsed_ms": seconds * 1000},
        **{"moment": "running", "decay": None, "background": False, **members},
    )
    made["heap"]["thread_cache_bytes"] = in_threads * MIB
    return made


def settings_named(*reports):
    notes = " ".join(analyse(reports).notes)
    return re.findall(r"(?:longer )?MCXT_(?:DECAY|BACKGROUND)(?:=\w+)?", notes)


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ({}, []),
        ({"refaulted": 1000}, ["MCXT_DECAY=10s"]),
        ({"refaulted": 1000, "seconds": 0}, ["MCXT_DECAY=10s"]),
        ({"refaulted": 1000, "seconds": 3600}, []),
        ({"refaulted": 100, "seconds": 1}, []),
        ({"refaulted": 1000, "decay": "10000ms"}, ["longer MCXT_DECAY"]),
        ({"refaulted": 1000, "decay": "never"}, []),
        ({"cached": 20}, ["MCXT_BACKGROUND=1"]),
        ({"cached": 5, "in_threads": 5}, ["MCXT_BACKGROUND=1"]),
        ({"cached": 20, "live": 1000}, []),
        ({"cached": 4, "live": 1}, []),
        ({"cached": 20, "background": True}, []),
        ({"cached": 20, "moment": "exit"}, []),
        ({"in_threads": 20, "moment": "exit"}, ["MCXT_BACKGROUND=1"]),
        ({"cached": 20, "decay": "never"}, ["MCXT_DECAY=never"]),
        ({"cached": 20, "decay": "60000ms", "background": True}, ["MCXT_DECAY=60000ms"]),
    ],
    ids=str,
)
def test_a_setting_is_named_only_where_it_would_help(figures, expected):
    assert settings_named(report(**figures)) == expected


def test_a_pool_of_small_processes_gets_one_note():
    worker = report(cached=1, live=2)
    assert settings_named(worker) == []
    assert settings_named(*[worker] * 20) == ["MCXT_BACKGROUND=1"]


def test_an_older_report_gets_none_since_its_settings_are_unknown():
    assert settings_named(made_report(cached=100 * MIB, moment="running")) == []
