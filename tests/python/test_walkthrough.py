"""docs/redis.md runs as printed, and prints what it shows, but for the figures."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 180
SEPARATOR = "-- next block --\n"


def blocks(language):
    page = (ROOT / "docs/redis.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def run_in_one_shell(commands, folder):
    """What each block printed, for those that print."""
    script = f"printf %s '{SEPARATOR}'\n".join(commands)
    path = f"{folder}/scripts:{os.environ['PATH']}"
    with (folder / "stdout").open("w") as stdout:
        shell = subprocess.Popen(
            ["sh", "-ec", script],
            cwd=folder,
            env={**os.environ, "PATH": path, "TMPDIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            start_new_session=True,
        )
    try:
        assert shell.wait(TIMEOUT) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
        shell.wait()
    return [text for text in (folder / "stdout").read_text().split(SEPARATOR) if text]


@pytest.fixture(scope="module")
def project(tmp_path_factory, shim):
    """A copy of the command, with the shim under test where the page expects it."""
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    (folder / "build").mkdir()
    (folder / "build/libmcxtshim.so").symlink_to(shim)
    return folder


@pytest.fixture(scope="module")
def outputs(project):
    return run_in_one_shell(blocks("sh"), project)


def labels(output):
    """A table's headings and first columns, and the names of the parts of RSS."""
    cells = re.findall(r"(?<=\| )[A-Za-z][^|]*?(?= +\|)", output)
    return cells + re.findall(r"^  ([a-zA-Z][a-z :,S]+?)  +~?\d", output, re.MULTILINE)


def test_outputs_have_the_shape_shown(outputs):
    for printed, shown in zip(outputs, blocks("text"), strict=True):
        assert labels(shown)
        assert labels(printed) == labels(shown)


def test_the_values_pin_the_most(outputs):
    for output in outputs[1:]:
        first_site = output.split("chunks  site\n")[1].split("rule:")[0]
        assert "createStringObject" in first_site


def test_the_page_has_the_curves_and_the_settled_heap(project, outputs):
    (path,) = project.glob("tmp.*/redis.html")
    page = path.read_text()
    assert re.findall(r'<polyline [^>]*data-name="(.*?)"', page) == [
        "stock",
        "mcxt-auto",
        "jemalloc-tuned",
    ]
    assert "createStringObject" in page


def test_no_live_file_is_left(outputs):
    pid = re.search(r"pid (\d+)", outputs[1])[1]
    assert not list(Path("/dev/shm").glob(f"mcxt-{pid}-*.live"))
