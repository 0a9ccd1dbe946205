"""docs/tune.md runs as printed, and prints what it shows, but for the figures."""

import re
import shutil

from conftest import ROOT
from test_walkthrough import run_in_one_shell


def blocks(language):
    page = (ROOT / "docs/tune.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def shape(output):
    """Its words, without figures, paths, or what is said of a CPU time that is mostly noise."""
    output = output.replace("\n#   ", " ")
    output = re.sub(r"0x[0-9a-f]+", "", output)  # offsets differ with each build of libc
    output = re.sub(r"\S*/|(with|for \S+ \w+) CPU time[^,]*|same|brief|under|[KM]iB", "", output)
    return re.findall(r"[A-Za-z_]+", output)


def test_the_walkthrough(shim, tmp_path):
    for folder in ("scripts", "tests/python/programs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "build").mkdir()
    for name in (shim.name, "mcxt-replay"):
        (tmp_path / "build" / name).symlink_to(shim.with_name(name))
    printed = run_in_one_shell(blocks("sh"), tmp_path)
    assert list(map(shape, printed)) == list(map(shape, blocks("text")))
