"""Comparisons and heaps with known figures, for the tests of the pictures."""

from mcxt_tool.comparison import (
    MIB,
    QUANTITIES,
    Comparison,
    Contender,
    Figure,
    Phase,
    Run,
    Sample,
    Service,
)
from mcxt_tool.stats.model import Analysis, Frame, Part, Process, SiteRow

HOSTILE = '</script><img src=x onerror="ran=1">\'&amp; $\\frac{$ \x1b[2J\u202e\udcff'
SPELT_OUT = '</script><img src=x onerror="ran=1">\'&amp; $\\frac{$ \\x1b[2J\\u202e\\udcff'
LONG_NAME = "std::_Rb_tree<" + "std::pair<std::basic_string<char>,Order*>," * 30 + ">::insert()"


def run(settled_mib):
    """Climbs by 20 MiB a second to 100 MiB, falls, settles from 6 s to 10 s, and exits."""
    course = [(0, 0), (5, 100), (6, settled_mib), (10, settled_mib), (12, 0)]
    samples = [Sample(seconds, mib * MIB) for seconds, mib in course]
    phases = [Phase("ready", 0, 1), Phase("load", 1, 5), Phase("settle", 5, 10)]
    return Run(0, 100 * MIB, 50 * MIB, settled_mib * MIB, 3.0, 12.0, phases, samples, 0.5, 1234567)


def contender(name, *settled_mib, failure=None, reports=()):
    runs = [run(mib) for mib in settled_mib]
    figures = {}
    for quantity in QUANTITIES if runs and not failure else ():
        values = sorted(getattr(each, quantity.key) for each in runs)
        median = values[len(values) // 2]
        ratio = median / getattr(run(80), quantity.key)
        figures[quantity.key] = Figure(median, values[0], values[-1], ratio, ratio == 1)
    return Contender(name, {"NAME": name}, "glibc", failure, figures, runs, list(reports))


def comparison(*contenders, text="server"):
    contenders = list(contenders) or [contender("stock", 80), contender("mcxt-auto", 30, 20, 10)]
    service = Service(ready=text, load=text, settle_seconds=5)
    verdict = f"{text} settles lower."
    return Comparison([text], service, contenders[0].name, contenders, verdict, [text], True)


def crowd():
    """Nine contenders that all end close together, and one that failed."""
    peers = [contender(f"a-contender-with-a-long-name-{i}", 99 - i % 2) for i in range(8)]
    crashed = contender("crashed", 1, failure="was killed by SIGSEGV")
    return comparison(contender("stock", 80), crashed, *peers, text="x" * 300)


def site(name, pinned, live, samples=0):
    frames = (Frame(name, "server", 0x10, file="a.c", line=7), Frame(None, "libc.so.6", 0x20))
    rule = f"slab site={pinned:016x}"
    return SiteRow(
        "1", frames, ("common (aset)",), 5, live, live, pinned, samples, samples > 0, rule
    )


def analysis(*sites, text="server"):
    parts = (
        Part("live", "live", 30 * MIB, False),
        Part("pinned", "free space in pinned pages", 10 * MIB, True),
    )
    return Analysis((Process(7, text, "auto", "exit"),), parts, 41 * MIB, 0, sites, (text,), ())
