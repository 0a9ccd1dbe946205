"""--rules, --with and --baseline."""

import shutil

import pytest
from cells import figure

from mcxt_tool.compare import lineup, peers
from mcxt_tool.errors import CommandError


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_installed_peer(mcxt, hold):
    table = mcxt.table("--with", "jemalloc", "--baseline", "jemalloc", hold, "sleep=150")
    assert table["jemalloc"]["Allocator"] == "jemalloc"
    assert table["jemalloc"]["Peak RSS"].endswith("(1.00x)")
    assert not table["stock"]["Peak RSS"].endswith("(1.00x)")


def test_tuned_peers_run_with_their_settings(mcxt, hold, tmp_path):
    line = f'echo "$MALLOC_ARENA_MAX/$MALLOC_CONF" >>log; exec {hold} sleep=150'
    table = mcxt.table("--with", "jemalloc-tuned", "--with", "tuned", "sh", "-c", line)
    assert list(table)[:4] == ["stock", "mcxt-auto", "jemalloc-tuned", "glibc-tuned"]
    for name in list(table)[2:]:
        assert table[name]["Allocator"] == name.removesuffix("-tuned")
    settings = (tmp_path / "log").read_text().split()
    assert settings[:4] == ["/", "/", "/dirty_decay_ms:0,muzzy_decay_ms:0,narenas:1", "2/"]


def test_tuned_peer_that_is_missing_is_left_out_and_told(shim, monkeypatch):
    monkeypatch.setitem(peers.PEERS, "mimalloc", peers.Peer(("libnone.so.0",), "its-package"))
    contenders = lineup.Lineup({}, str(shim))
    contenders.add_other("tuned")
    assert "jemalloc-tuned" in contenders.names()
    assert "mimalloc-tuned" not in contenders.names()
    assert "its-package" in contenders.notes()[0]
    with pytest.raises(CommandError, match="mimalloc is not installed"):
        contenders.add_other("mimalloc-tuned")


def test_tuned_peer_that_has_no_malloc_is_left_out_too(shim, monkeypatch):
    """conda-forge builds mimalloc so."""
    monkeypatch.setitem(peers.PEERS, "mimalloc", peers.Peer(("libm.so.6",), "its-package"))
    contenders = lineup.Lineup({}, str(shim))
    contenders.add_other("tuned")
    assert "jemalloc-tuned" in contenders.names()
    assert "is not a library that has a malloc" in contenders.notes()[0]


@pytest.mark.parametrize("peer", peers.TUNINGS)
def test_tunings_make_each_allocator_return_memory(mcxt, compile_c, peer):
    allocator = peers.TUNINGS[peer].allocator
    plain = [] if allocator == peers.GLIBC else ["--with", allocator]
    if "not installed" in mcxt("compare", *plain, "true").stderr:
        pytest.skip(f"needs {allocator}")
    table = mcxt.table(*plain, "--with", peer, compile_c("free_all.c", "free-all"))
    untuned = table[allocator if plain else "stock"]
    assert figure(table[peer], "Settled RSS") < figure(untuned, "Settled RSS") - 8


@pytest.mark.parametrize("more", [[], ["--with", "tuned"]])
def test_untuned_peer_alone_is_called_flattering(mcxt, more):
    assert ("flatters" in mcxt("compare", "--with", "jemalloc", *more, "true").stdout) == (not more)


def test_tuning_glibc_for_a_program_that_does_not_use_it(mcxt, compile_c, other_malloc):
    program = compile_c("hold.c", "hold", "-Wl,--no-as-needed", other_malloc)
    own = ["--with", "jemalloc-tuned=,A=1"]  # The user's, whatever its name.
    result = mcxt("compare", "--with", "glibc-tuned", *own, program, "sleep=200")
    assert result.stdout.count("tunes nothing") == 1
    assert "glibc-tuned tunes nothing, since the program runs on libother.so" in result.stdout


def test_missing_peer_names_its_package(shim, monkeypatch):
    monkeypatch.setitem(peers.PEERS, "mimalloc", peers.Peer(("libnone.so.0",), "its-package"))
    with pytest.raises(CommandError, match=r"mimalloc is not installed: .* its-package"):
        lineup.Lineup({}, str(shim)).add_other("mimalloc")


@pytest.mark.parametrize(
    ("text", "name", "settings"),
    [
        ("two=,MALLOC_ARENA_MAX=2", "two", {"MALLOC_ARENA_MAX": "2"}),
        ("two=MALLOC_ARENA_MAX=2", "two", {"MALLOC_ARENA_MAX": "2"}),
        ("MALLOC_ARENA_MAX=2", "MALLOC_ARENA_MAX=2", {"MALLOC_ARENA_MAX": "2"}),
        ("t=,TUNABLES=a.b=1:a.c=2", "t", {"TUNABLES": "a.b=1:a.c=2"}),
        ("OTHER=libother.so", "OTHER", {"LD_PRELOAD": "{folder}/libother.so"}),
        (
            "o=./libother.so,CONF=a:1,b:2,B=",
            "o",
            {"LD_PRELOAD": "{folder}/libother.so", "CONF": "a:1,b:2", "B": ""},
        ),
        ("s=mcxt,MCXT_STATS=x", "s", {"LD_PRELOAD": "{shim}", "MCXT_STATS": "{folder}/x"}),
    ],
)
def test_forms_of_with(shim, other_malloc, tmp_path, text, name, settings):
    shutil.copy(other_malloc, tmp_path)
    contenders = lineup.Lineup({}, str(shim))
    contenders.add_other(text)
    assert contenders.names() == ["stock", name]
    assert contenders.settings(contenders.entrants[1]) == {
        key: value.format(folder=tmp_path, shim=shim) for key, value in settings.items()
    }


def test_variables_reach_only_their_contender(mcxt, tmp_path):
    mcxt.table("--with", "two=,ARENAS=2", "sh", "-c", "echo ${ARENAS-none} >>log")
    assert (tmp_path / "log").read_text().split() == ["none", "none", "2"]


def test_peer_that_did_not_serve_is_told(mcxt, hold, other_malloc):
    line = f'[ "$MCXT_POLICY" ] || unset LD_PRELOAD; exec {hold} map=16 sleep=150'
    result = mcxt("compare", "--with", f"other={other_malloc}", "sh", "-c", line)
    assert f"other did not run on {other_malloc}, but on glibc." in result.stdout


def test_rules_files(mcxt, script, tmp_path):
    (tmp_path / "old").mkdir()
    for name in ("app.rules", "old/app.rules"):
        script("slab size=..64\n", name)
    options = ["--rules", "app.rules", "--rules", "old/app.rules"]
    table = mcxt.table(*options, "sh", "-c", "echo $MCXT_RULES_FILE >>log")
    assert list(table) == ["stock", "mcxt-auto", "mcxt-app", "mcxt-./old/app.rules"]
    paths = (tmp_path / "log").read_text().split()
    assert paths == [f"{tmp_path}/app.rules", f"{tmp_path}/old/app.rules"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rules", "bad.rules"], 'bad.rules:2: unknown policy "slub"'),
        (["--rules", "none"], "there is no such file"),
        (["--rules", "."], "not a regular file"),
        (["--with", "hoard"], "give jemalloc, mimalloc, tcmalloc, tuned or NAME="),
        (["--idle-after", "idle"], "--idle-after needs --load"),
        (["--load", "true", "--idle-after", "a\nb"], "it must be one line"),
        (["--figure", "a=(.)"], "--figure needs --load"),
        (["--figure", "(.)"], "is not NAME=PATTERN"),
        (["--figure", "<b>|x=(.)"], "is no name for a figure"),
        (["--figure", "a=("], "the pattern of a is bad"),
        (["--figure", "a=."], "needs one group"),
        (["--figure", "CPU=(.)"], "one of mcxt's own figures"),
        (["--load", "true", "--figure", "a=(.)", "--figure", "A=(.)"], "a name of its own"),
        (["--fail-above", "p99=2"], "'p99' is not one of peak, mean"),
        (["--fail-below", "0.9"], "with the name of a --figure"),
        (["--with", "x=libnone.so"], "there is no library libnone.so"),
        (["--with", "x=libm.so.6"], "is not a library that has a malloc"),
        (["--with", "stock=,A=1"], "already a contender called stock"),
        (["--with", "x=,LD_PRELOAD=a.so"], "give the library as NAME=LIB"),
        (["--with", "x=,MCXT_POLICY=slab"], "write NAME=mcxt,VAR=value"),
        (["--with", "x=mcxt,MCXT_POLICY=slub"], "nearest: slab"),
        (["--baseline", "glibc"], "the contenders are stock, mcxt-auto"),
        (["--json", "none/out.json"], "its folder does not exist"),
        (["--html", "."], "names a folder"),
        (["--json", "out", "--html", "./out"], "a file of their own"),
        (["--plot", "out.doc"], "out.doc"),
    ],
)
def test_mistakes_are_told_before_any_run(mcxt, script, tmp_path, options, cause):
    script("slab\nslub\n", "bad.rules")
    result = mcxt("compare", *options, "touch", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not (tmp_path / "ran").exists()
