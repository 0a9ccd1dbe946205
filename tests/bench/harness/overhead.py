"""What a setting of the shim costs, from a profile.

A few per cent are lost in the noise of a CPU time. But a slow minute slows the shim and the program
alike, so the shim's samples for each of the program's own are steady.
"""

import shutil
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from . import subjects
from .contenders import Contender
from .process import TIMEOUT_S, WORKLOADS, BenchError, Record, output_of, read_record

KERNEL = "[kernel.kallsyms]"
SAMPLES_PER_S = 5000


def count_samples(listing: str, library: str) -> Record:
    """Over the processes that ran in `library`. Each line is a sample: PID ADDRESS (FILE)."""
    processes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in listing.splitlines():
        pid, _, file = line.split(maxsplit=2)
        processes[pid][file[1:-1]] += 1
    files = sum((files for files in processes.values() if files[library]), Counter[str]())
    if not files:
        raise BenchError(f"no sample fell in {library}")
    own = files.total() - files[library] - files[KERNEL]
    return {"shim_share": files[library] / own, "all_share": files.total() / own}


def profile(script: Path, contender: Contender) -> Record | None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "perf.data")
        perf = ["perf", "record", "-qN", "-e", "cpu-clock", f"-F{SAMPLES_PER_S}", f"-o{data}"]
        record = read_record([*perf, str(script)], contender.environment(), TIMEOUT_S)
        if record is None:
            return None
        listing = output_of("perf", "script", "-F", "pid,ip,dso", "-i", data)
    return record | count_samples(listing, str(Path(contender.library).resolve()))


def workloads() -> subjects.Subjects:
    if not shutil.which("perf"):
        raise BenchError("overhead needs perf, from the Debian package linux-perf")
    return {name: partial(profile, WORKLOADS / name / "run") for name in subjects.workloads()}
