"""tests/bench/reproduce takes hours, so it must refuse a mistake before it starts."""

import os
import subprocess

from conftest import ROOT


def test_a_misspelt_table_is_refused():
    result = subprocess.run(
        [ROOT / "tests/bench/reproduce"],
        env={**os.environ, "TABLES": "startpu"},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert result.returncode != 0
    assert "there is no table startpu" in result.stderr
