"""Has rules written for a workload: by `mcxt tune` from its second input, or with hindsight."""

import sys
from pathlib import Path

from .contenders import Contender
from .process import BENCH, WORKLOADS, BenchError, Record, read_record, run_to_end

TIMEOUT_S = 3600


def rules_file(folder: Path, workload: str) -> Path:
    return folder / f"{Path(workload).name}.rules"


def count_rules(file: Path) -> int:
    """There is no file where tuning found nothing to gain."""
    lines = file.read_text().splitlines() if file.exists() else []
    return sum(bool(line.partition("#")[0].strip()) for line in lines)


def tune(workload: str, shim: Contender, folder: Path, options: list[str], again: bool) -> bool:
    """Returns False if the workload skipped itself. Its log marks a tuning as finished."""
    rules = rules_file(folder, workload)
    log, draft = rules.with_suffix(".log"), rules.with_suffix(".unfinished")
    if not again and (rules.exists() or log.exists()):
        print(f"{workload} is tuned already", file=sys.stderr)
        return True
    print(f"tuning {workload}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    rules.unlink(missing_ok=True)
    log.unlink(missing_ok=True)
    env = {
        **shim.environment("TUNE_SHIM"),
        "TUNE_RULES": str(rules),
        "TUNE_OPTIONS": " ".join(options),
        "WORKLOAD_INPUT": "second",
        "DURATION": "",
    }
    with draft.open("wb") as stream:
        try:
            output = run_to_end([str(WORKLOADS / workload / "run")], env, TIMEOUT_S, stream)
        except BenchError as error:
            raise BenchError(f"{error}; see {draft}") from None
    if output is None:
        print(draft.read_text(), end="", file=sys.stderr)
        return False
    draft.replace(log)
    return True


def replay_best(workload: str, shim: Contender, folder: Path) -> Record | None:
    """The replay's gain on the input that is measured, or None if the workload skipped itself."""
    print(f"replaying {workload}", file=sys.stderr)
    env = {
        **shim.environment("TUNE_SHIM"),
        "TUNE_PROGRAM": str(BENCH / "tools/replay_best.py"),
        "TUNE_RULES": str(rules_file(folder, workload)),
        "DURATION": "",
    }
    return read_record([str(WORKLOADS / workload / "run")], env, TIMEOUT_S)
