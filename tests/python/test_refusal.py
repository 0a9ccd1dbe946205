"""mcxt compare reports only on programs that the shim served."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from mcxt_tool.elf import read_elf

OTHER_MALLOC = Path(__file__).parent / "programs/other_malloc.c"


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (3, "")
    assert cause in result.stderr


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_static_program(mcxt, compile_c, flag):
    assert_refused(mcxt("compare", compile_c("hold.c", "hold", flag)), "statically linked")


@pytest.mark.parametrize("flag", ["-s", "-fvisibility=hidden"])
def test_own_malloc(mcxt, compile_c, flag):
    program = compile_c("hold.c", "hold", OTHER_MALLOC, flag)
    assert_refused(mcxt("compare", program), "has its own malloc")


def test_other_libc(mcxt, compile_c):
    program = compile_c("hold.c", "hold", "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1")
    assert_refused(mcxt("compare", program), "built on musl")


def test_other_architecture(mcxt, hold, script):
    image = bytearray(hold.read_bytes())
    image[18] ^= 1  # e_machine
    program = script("")
    program.write_bytes(image)
    assert_refused(mcxt("compare", program), "another architecture")


@pytest.mark.parametrize(("mode", "cause"), [(0o4755, "is setuid"), (0o2755, "is setgid")])
def test_privileged_program(mcxt, hold, tmp_path, mode, cause):
    if os.getuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a file system that honours setuid")
    program = Path(shutil.copy(hold, tmp_path))
    program.chmod(mode)
    assert mcxt("compare", program).returncode == 0  # Its owner gains no privilege.
    os.chown(program, 1, 1)
    program.chmod(mode)
    assert_refused(mcxt("compare", program), cause)


@pytest.mark.parametrize("line", ["{path}", "/usr/bin/env {name}", " /usr/bin/env -S A=1 {name} x"])
def test_script_of_a_static_interpreter(mcxt, script, static_hold, line):
    program = script("#!" + line.format(path=static_hold, name=static_hold.name) + "\n")
    result = mcxt("compare", program, env={"PATH": f"{static_hold.parent}:{os.defpath}"})
    assert_refused(result, f"is run by {static_hold}, which is statically linked")


def test_wrapper_that_starts_a_static_program(mcxt, script, static_hold):
    wrapper = script(f"#!/bin/sh\n{static_hold} map=32 sleep=200\n")
    assert_refused(mcxt("compare", wrapper), f"{static_hold} is statically linked")


def test_wrapper_that_drops_the_preload(mcxt, hold):
    assert_refused(mcxt("compare", "env", "-i", hold, "sleep=200"), "ran without the shim")


def test_wrapper_that_preloads_another_malloc(mcxt, hold, other_malloc):
    line = f"LD_PRELOAD={other_malloc}:$LD_PRELOAD exec {hold} sleep=200"
    assert_refused(mcxt("compare", "sh", "-c", line), "with libother.so ahead of the shim")


def test_small_unserved_helper_gets_a_warning(mcxt, hold, static_hold):
    line = f"{static_hold} map=16 sleep=400 & {hold} map=64 sleep=400; wait"
    result = mcxt("compare", "sh", "-c", line)
    assert result.returncode == 0
    assert "mcxt-auto did not serve" in result.stderr


def test_linked_allocator_is_named_and_replaced(mcxt, compile_c, other_malloc):
    program = compile_c("hold.c", "hold", "-Wl,--no-as-needed", other_malloc)
    table = mcxt.table(program, "sleep=200")
    assert [row["Allocator"] for row in table.values()] == ["libother.so", "mcxt"]


def test_program_started_through_the_loader(mcxt, hold):
    table = mcxt.table(read_elf(str(hold)).loader, hold, "sleep=200")
    assert [row["Allocator"] for row in table.values()] == ["glibc", "mcxt"]


def test_truncated_elf_files_are_not_elf(other_malloc, tmp_path):
    image = other_malloc.read_bytes()
    assert read_elf(str(other_malloc)).exports_malloc
    for length in [*range(0, 128, 7), len(image) // 2, len(image) - 64]:
        path = tmp_path / str(length)
        path.write_bytes(image[:length])
        assert read_elf(str(path)) is None


@pytest.mark.parametrize("launcher", [[], ["env", "A=1"], ["timeout", "5", "nice"]])
@pytest.mark.parametrize(("name", "advice"), [("docker", "inside the"), ("systemctl", "ExecStart")])
def test_client_is_refused_before_it_runs(mcxt, script, tmp_path, launcher, name, advice):
    client = script("#!/bin/sh\ntouch ran\n", name)
    result = mcxt("compare", *launcher, client, "run", cwd=tmp_path)
    assert_refused(result, "is only a client")
    assert advice in result.stderr
    assert not (tmp_path / "ran").exists()


def test_python_gets_its_switch(mcxt, script):
    program = script(f"#!{os.path.realpath(sys.executable)} -S\n")
    assert "set PYTHONMALLOC=malloc" in mcxt("compare", program).stderr
    assert mcxt("compare", program, env={"PYTHONMALLOC": "malloc"}).stderr == ""
    assert mcxt("compare", "env", "PYTHONMALLOC=malloc", program).stderr == ""


@pytest.mark.parametrize(
    ("name", "start", "hint"),
    [
        ("java", "exec", "The JVM maps its heap itself"),
        ("python3.11", "exec", "set PYTHONMALLOC=malloc"),
        ("python3.11", "", "set PYTHONMALLOC=malloc"),
        ("python3.11", "PYTHONMALLOC=malloc exec", None),
    ],
)
def test_hint_survives_a_start_script(mcxt, script, hold, tmp_path, name, start, hint):
    runtime = shutil.copy(hold, tmp_path / name)
    result = mcxt("compare", script(f"#!/bin/sh\n{start} {runtime} map=16 sleep=300\n"))
    assert result.returncode == 0
    assert result.stderr.count(hint) == 1 if hint else result.stderr == ""


def test_a_jvm_is_known_under_any_name(mcxt, compile_c):
    jvm = compile_c("hold.c", "libjvm.so", "-shared", "-fPIC")
    launcher = compile_c("hold.c", "jsvc", "-Wl,--no-as-needed", jvm)
    assert mcxt("compare", launcher, "sleep=300").stderr.count("The JVM maps its heap") == 1


def test_no_hint_for_a_small_step_of_a_start_script(mcxt, script, hold, tmp_path):
    runtime = shutil.copy(hold, tmp_path / "python3")
    starter = script(f"#!/bin/sh\n{runtime} sleep=100\nexec {hold} map=64 sleep=500\n")
    assert mcxt("compare", starter).stderr == ""


@pytest.mark.parametrize(
    ("definition", "allocator"),
    [
        ('__attribute__((section(".go.buildinfo"))) int information = 1;', "Go"),
        ("void _rjem_malloc(void) {}", "jemalloc"),
    ],
)
def test_allocator_under_another_name(mcxt, compile_c, script, definition, allocator):
    result = mcxt("compare", compile_c("hold.c", "hold", script(definition, "more.c")))
    assert result.returncode == 0
    assert f"has {allocator}'s allocator built in" in result.stderr
