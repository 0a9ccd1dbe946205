"""Functions, files and lines, and the pprof export that carries them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from stats_support import (
    functions,
    made_arena,
    made_report,
    made_row,
    made_site,
    saved,
    snapshot,
    stats,
    watched,
)

from mcxt_tool.stats.analysis import analyse
from mcxt_tool.tune.sites import SUFFIX

SOURCE = Path(__file__).parent / "programs/stats_heap.c"
CALL_LINE = SOURCE.read_text().partition("the line of every call")[0].count("\n") + 1
FLAGS = "-O1", "-g", "-pthread", "-Wl,--build-id"


@pytest.fixture(scope="module")
def heap(compile_c):
    return compile_c("stats_heap.c", "heap", *FLAGS)


def taken_from(shim, program):
    with watched(shim, program) as subject:
        subject.take("large", "pin")
        return {**snapshot(subject.pid), "moment": "ended"}


@pytest.fixture
def moved(shim, heap, tmp_path):
    """A document whose program is at tmp_path/app, for a test to change."""
    return taken_from(shim, shutil.copy(heap, tmp_path / "app"))


@pytest.fixture
def only_tools(tmp_path, monkeypatch):
    def keep(*tools):
        (tmp_path / "bin").mkdir()
        for tool in tools:
            assert shutil.which(tool), f"{tool} is not installed"
            (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    return keep


def largest(document, *debug_dirs):
    return analyse([document], [str(folder) for folder in debug_dirs]).sites_by_live[0]


@pytest.mark.parametrize("tool", ["addr2line", "eu-addr2line"])
def test_lines_and_inlined_functions(moved, only_tools, tool):
    only_tools(tool)
    site = largest(moved)
    assert functions(site)[:3] == ["filled", "keep_large", "main"]
    assert site.frames[0].location == f"{SOURCE}:{CALL_LINE}"
    assert [frame.is_inlined for frame in site.frames[:3]] == [True, False, False]


def test_without_binutils_there_are_names_and_a_hint(moved, only_tools):
    only_tools()
    analysis = analyse([moved])
    assert functions(analysis.sites_by_live[0])[:2] == ["keep_large", "main"]
    assert "install binutils or elfutils" in analysis.hints[0]


def test_another_build_gives_no_names(moved, compile_c, tmp_path):
    shutil.copy(
        compile_c("stats_heap.c", "other", *FLAGS, "-Wl,--build-id=0x1234"), tmp_path / "app"
    )
    analysis = analyse([moved], [str(tmp_path)])
    assert analysis.sites_by_live[0].name.startswith("app+0x")
    assert analysis.hints == ("found no file with the build ID of app: give one with --debug-dir",)


def test_a_stripped_function_does_not_get_its_neighbour_s_name(moved, tmp_path):
    subprocess.run(
        ["strip", "-K", "main", "-K", "push", "-K", "_start", tmp_path / "app"], check=True
    )
    assert functions(largest(moved))[:2] == [None, "main"]


@pytest.mark.parametrize("place", ["app.debug", ".build-id/{head}/{tail}.debug", "./{path}"])
def test_debug_dir(moved, tmp_path, place):
    frame = largest(moved).frames[0]
    name = place.format(head=frame.build_id[:2], tail=frame.build_id[2:], path=frame.path)
    debug_file = tmp_path / "symbols" / name
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", frame.path, debug_file], check=True)
    subprocess.run(["strip", frame.path], check=True)
    assert largest(moved).frames[0].line is None
    assert largest(moved, tmp_path / "symbols").frames[0].line == CALL_LINE


def test_a_running_program_that_was_deleted_keeps_its_names(shim, heap, tmp_path):
    with watched(shim, shutil.copy(heap, tmp_path / "app")) as subject:
        subject.take("large")
        (tmp_path / "app").unlink()
        assert f"stats_heap.c:{CALL_LINE}" in stats(subject.pid).stdout


def test_names_are_demangled_with_or_without_the_program(shim, compile_c, tmp_path, only_tools):
    program = compile_c("stats_names.cc", "names", "-Wl,--build-id")
    with watched(shim, program, MCXT_STATS=tmp_path / "heap.json") as subject:
        subject.finish()
    document = json.loads((tmp_path / "heap.json").read_text())
    aside = program.rename(tmp_path / "names")
    assert largest(document).name == "shop::Shelf::stock"
    assert largest(document, aside.parent).name == "shop::Shelf<long>::stock(int)"
    only_tools("eu-addr2line")
    assert largest(document, aside.parent).name == "shop::Shelf<long>::stock(int)"


RUST_NAMES = {
    "v0": [
        "<shop::Shelf<u64>>::stock::<2>",
        "<(u8, &[u16]) as shop::Order>::place",
        "shop::größe",
        "shop::main::{closure#0}",
    ],
    "legacy": [
        "shop::Shelf<Item>::stock",
        "<(u8,&[u16]) as shop::Order>::place",
        "shop::gr$uf6$$udf$e",
        "shop::main::{{closure}}",
    ],
}


def compile_rust(folder, mangling, debug_level):
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    options = f"symbol-mangling-version={mangling} debuginfo={debug_level} opt-level=1"
    subprocess.run(
        ["rustc", SOURCE.with_name("stats_names.rs"), "--crate-name=shop", "--out-dir", folder]
        + ["-Zunstable-options", "-Clink-arg=-Wl,--build-id"]
        + [f"-C{option}" for option in options.split()],
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"},  # Asking for the legacy format is unstable.
        check=True,
    )
    return folder / "shop"


def report_of(shim, program, **settings):
    path = program.with_name("heap.json")
    with watched(shim, program, MCXT_STATS=path, **settings) as subject:
        subject.finish()
    return json.loads(path.read_text())


def printed_names(document):
    """Of the functions that made the four large chunks, smallest first."""
    sites = analyse([document]).sites_by_live[3::-1]
    return [next(frame.name for frame in site.frames if not frame.is_inlined) for site in sites]


def matches(shim, program, name):
    glob = re.sub(r"[*?[]", r"\\\g<0>", name)
    return report_of(shim, program, MCXT_RULES=f'aset fn="{glob}"')["rules"][0]["matched"]


@pytest.mark.parametrize("debug_level", [0, 2])
@pytest.mark.parametrize("mangling", RUST_NAMES)
def test_a_rust_name_matches_a_rule_as_it_is_printed(
    shim, tmp_path, only_tools, mangling, debug_level
):
    program = compile_rust(tmp_path, mangling, debug_level)
    document = report_of(shim, program)
    names = printed_names(document)
    assert names == RUST_NAMES[mangling]

    # Without the program, the names are the shim's own.  Without c++filt, they are the symbols.
    names += printed_names(json.loads(json.dumps(document).replace(str(program), "/gone")))
    only_tools("eu-addr2line")
    names += printed_names(document)
    assert [name for name in names if not matches(shim, program, name)] == []
    assert not matches(shim, program, "shop::absent")


def test_tune_takes_only_the_compiler_s_suffix_off_a_symbol():
    symbol = "_ZN26drop$LT$mail..part$GT$17h0123456789abcdefE"
    assert SUFFIX.sub("", f"{symbol}.llvm.7") == symbol


def test_go_tool_pprof_reads_the_profile(moved, tmp_path):
    profile = tmp_path / "heap.pb.gz"
    stats(saved(tmp_path / "heap.json", moved), "--pprof", profile)
    analysis = analyse([moved])

    def pprof(*options):
        command = ["go", "tool", "pprof", "-unit=B", *options, profile]
        return subprocess.check_output(command, text=True, timeout=300)

    pinned = pprof("-top", "-noinlines")
    assert "Type: pinned_space" in pinned
    assert re.search(rf"cum%\n *{analysis.sites[0].pinned_bytes}B .* leave_survivors\n", pinned)
    live = pprof("-top", "-inuse_space", "-lines")
    assert f"of {sum(site.live_bytes for site in analysis.sites)}B total" in live
    assert f"filled {SOURCE}:{CALL_LINE} (inline)" in live
    assert analysis.sites[0].rule in pprof("-tags")


def test_a_name_that_the_report_has_mangled_is_demangled():
    rows = [made_row(made_site(1, "_ZN4shop5stockEi"), 64)]
    assert largest(made_report([made_arena(64)], rows)).name == "shop::stock(int)"
