"""The JSON of a comparison, and how files are read and written."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

from mcxt_tool import comparison, files, json_file
from mcxt_tool.errors import CommandError

VERSION_1 = Path(__file__).parents[1] / "formats/comparison-v1.json"


def test_every_member_is_documented():
    manual = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    names = set()
    json.loads(comparison.to_json(comparison.load(VERSION_1)), object_hook=names.update)
    assert [name for name in names if name.islower() and f"`{name}`" not in manual] == []


def test_every_truncation_is_called_that():
    content = '{"format": "x", "a": [1.5e3, -2, true, null, "é\\u001b\\n"], "b": {}}'.encode()
    for length in range(1, len(content)):
        with pytest.raises(CommandError, match="is truncated"):
            json_file.parse_json(content[:length], "file", "x", 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (b"", "is empty"),
        (b"\x7fELF\xff", "is not JSON"),
        (b"[]", "names no format"),
        (b'{"a" 1, "b": 2}', "bad JSON in line 1"),
        pytest.param(b"[" * 100_000, "is damaged", id="deep"),
        ({"format": "mcxt-stats"}, "its format is 'mcxt-stats'"),
        ({"version": 2}, "from a newer mcxt"),
        ({"version": "1"}, "no valid version"),
        ({"command": [1]}, r"command\[0\] is not a string"),
        ({"contenders": [{}]}, r"contenders\[0\].name is missing"),
    ],
)
def test_bad_files_get_their_cause(tmp_path, change, cause):
    if isinstance(change, dict):
        change = json.dumps(json.loads(VERSION_1.read_text()) | change).encode()
    (tmp_path / "file").write_bytes(change)
    with pytest.raises(CommandError, match=cause):
        comparison.load(tmp_path / "file")


def test_writing_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    files.write_whole(link, b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o640)


def test_failed_write_keeps_the_old_file_and_the_table(mcxt, tmp_path):
    (tmp_path / "out.json").write_text("old")
    result = mcxt(
        *["compare", "--json", tmp_path / "out.json", "--with", "x=,A=" + "a" * 2**16, "true"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16)),
    )
    assert result.returncode == 2
    assert "File too large" in result.stderr
    assert "| stock" in result.stdout
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_closed_stdout_does_not_cost_the_file(mcxt, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    argv = mcxt.argv("compare", "--json", tmp_path / "out.json", "true")
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
    assert comparison.load(tmp_path / "out.json").is_complete


def test_users_text_stays_text(mcxt, tmp_path):
    text = "</script>\x1b[2J\x9b"
    outputs = ["--json", tmp_path / "out.json", "--html", tmp_path / "out.html"]
    result = mcxt("compare", *outputs, "--with", f"{text}=,A=1", "true", text, "\udcff")
    assert comparison.load(tmp_path / "out.json").command == ["true", text, "\ufffd"]
    page = (tmp_path / "out.html").read_text()
    assert "&lt;/script&gt;" in page
    for output in (result.stdout, page, (tmp_path / "out.json").read_text()):
        assert not {"\x1b", "\x9b"} & set(output)


@pytest.mark.parametrize(("seconds", "moment"), [(0.9, "running"), (0, "exit")])
def test_shim_report_of_a_batch_job(mcxt, tmp_path, seconds, moment):
    mcxt.table("--json", tmp_path / "out.json", "sleep", seconds)
    (report,) = comparison.load(tmp_path / "out.json").contenders[1].reports
    assert (report["format"], report["program"], report["moment"]) == (
        "mcxt-stats",
        "sleep",
        moment,
    )


def test_statistics_are_off_unless_a_file_needs_them(mcxt, tmp_path):
    mcxt.table("sh", "-c", f'echo "$MCXT_LIVE$MCXT_STATS" >>{tmp_path}/log')
    assert (tmp_path / "log").read_text() == "\n\n"
