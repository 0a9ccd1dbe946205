"""What the shim costs a program that never allocates."""

import re
import subprocess

import pytest


def test_the_shims_constants_stay_on_disk(shim, compile_c):
    """Reading one of them would have the kernel map the 64 KiB around it."""
    if b"<jemalloc>" not in shim.read_bytes():
        pytest.skip("without jemalloc the shim starts in its constructor")
    program = compile_c("print_smaps.c", "print-smaps")
    almost_settings = {"MCX": "1", "MALLOC_ARENA_MAX": "2", "GLIBC": "1"}
    environment = {"LD_PRELOAD": str(shim), **almost_settings}
    smaps = subprocess.check_output([program], env=environment, text=True)
    pattern = rf"^\S+ (\S+) [^\n]*{re.escape(str(shim))}\n.*?^Rss: +(\d+)"
    mappings = re.findall(pattern, smaps, re.MULTILINE | re.DOTALL)
    if [access for access, _ in mappings] != ["r--p", "r-xp", "r--p", "r--p", "rw-p"]:
        pytest.skip("the linker has not given the constants a segment of their own")
    assert mappings[2] == ("r--p", "0")
