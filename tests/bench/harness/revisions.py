"""The shim of a git revision, so that an old one can take turns with a new one."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .process import BENCH, BenchError, cache_folder

REPOSITORY = BENCH.parent.parent


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", REPOSITORY, *arguments], capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise BenchError(f"git {' '.join(arguments)}: {complaint}")
    return done.stdout


def shim_of(revision: str) -> str:
    """Builds it with that revision's own script, unless that is done already."""
    found = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    commit = found.decode().strip()
    shim = cache_folder() / f"libmcxtshim-{commit}.so"
    if not shim.exists():
        print(f"building the shim of {revision}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=shim.parent) as tree:
            subprocess.run(["tar", "-x", "-C", tree], input=git("archive", commit), check=True)
            if subprocess.run([f"{tree}/scripts/build"], stdout=sys.stderr, check=False).returncode:
                raise BenchError(f"could not build the shim of {revision}")
            Path(tree, "build/libmcxtshim.so").replace(shim)
    return str(shim)
