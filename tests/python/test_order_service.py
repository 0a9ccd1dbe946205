"""The demo's service does the same work under every policy."""

import subprocess

import pytest


@pytest.fixture(scope="module")
def stock_output(shim):
    return subprocess.check_output(shim.parent / "order-service", text=True)


@pytest.mark.parametrize("policy", ["auto", "aset", "generation", "slab", "bump"])
def test_same_output(mcxt, shim, stock_output, policy):
    result = mcxt("run", "--policy", policy, shim.parent / "order-service")
    assert stock_output.startswith("150050 orders answered")
    assert (result.returncode, result.stdout, result.stderr) == (0, stock_output, "")


def test_its_quiet_spell_gives_it_a_settled_figure(mcxt, shim):
    assert mcxt.table(shim.parent / "order-service")["mcxt-auto"]["Settled RSS"].endswith("x)")
