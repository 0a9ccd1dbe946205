"""What MCXT_RECORD leaves, and what mcxt-replay makes of it when it is damaged."""

import os
import random
import resource
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from mcxt_tool.stats.ledger import read_ledger
from mcxt_tool.tune.recording import ENDED_KEPT, drop_smaller_ended
from mcxt_tool.tune.replayer import Lifetime, find_tool, replaying

MIB = 1 << 20
# From preload/modes/record/recording_format.h.
HEADER = struct.Struct("<8sQQQ")
WINDOW = struct.Struct("<II")
OBJECT = struct.Struct("<6I")
WINDOW_OBJECTS, MOST_WINDOWS = 2048, 256
WINDOW_SIZE = WINDOW.size + WINDOW_OBJECTS * OBJECT.size


@pytest.fixture(scope="module")
def churn(compile_c):
    return compile_c("churn.c", "churn", "-O1", "-fno-builtin", "-pthread")


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="mcxt-test-") as name:
        yield Path(name)


@pytest.fixture
def start(shim, churn, folder):
    def start_(*arguments, **options):
        env = {**os.environ, "LD_PRELOAD": str(shim), "MCXT_RECORD": str(folder)}
        return subprocess.Popen([churn, *map(str, arguments)], env=env, **options)

    return start_


@pytest.fixture
def record(start, folder):
    def record_(*arguments, **options):
        assert start(*arguments, **options).wait(60) == 0
        return list(folder.glob("*.recording"))

    return record_


@pytest.fixture
def replay(shim):
    def replay_(path):
        """Asks each kind of question.  The first answer is the count of cells and of objects."""
        command = [shim.parent / "mcxt-replay", path, "20000"]
        options = {"capture_output": True, "text": True, "timeout": 60, "check": False}
        result = subprocess.run(command, input="", **options)
        if result.returncode != 0:
            return result
        cells = int(result.stdout.split()[0])
        requests = ["cells 99999"]
        requests += [f"replay 99999 1 {policy} {'0 ' * cells}" for policy in range(5)]
        return subprocess.run(command, input="\n".join(requests), **options)

    return replay_


def windows(path):
    """The thread and the bytes of the objects of each."""
    content = path.read_bytes()
    for number in range(HEADER.unpack_from(content)[3]):
        start = HEADER.size + number * WINDOW_SIZE + WINDOW.size
        thread, count = WINDOW.unpack_from(content, start - WINDOW.size)
        yield thread, content[start : start + count * OBJECT.size]


def objects(path):
    return [each for _, packed in windows(path) for each in OBJECT.iter_unpack(packed)]


def test_a_small_process_leaves_nothing(record, folder):
    record(1, 1000, 100)
    assert not list(folder.iterdir())


def test_every_birth_and_death_of_four_threads_is_in_one_order(record):
    (path,) = record(4, 40_000, 1000)
    seen = objects(path)
    ticks = [tick for _, _, birth, _, death, _ in seen for tick in (birth, death) if tick]
    assert len(seen) > 150_000
    assert sorted(ticks) == list(range(1, len(ticks) + 1))
    assert all(birth < death for _, size, birth, _, death, _ in seen if size < 272)
    assert all(site for site, *_ in seen)


def test_learning_does_not_change_what_is_recorded(shim, compile_c, folder):
    """Only `auto` learns."""
    program = compile_c("lifetimes.c", "lifetimes", "-pthread")

    def history(policy):
        env = {"LD_PRELOAD": str(shim), "MCXT_RECORD": str(folder), "MCXT_POLICY": policy}
        subprocess.run([program, "rounds"], env=env, timeout=60, check=True)
        (path,) = folder.glob("*.recording")
        with path.with_suffix(".live").open("rb") as file:
            ledger = read_ledger(file, path.name)
        seen = [(ledger.sites[s].id, size, b, d) for s, size, b, _, d, _ in objects(path)]
        path.unlink()
        return seen, "cohort" in [arena.name for arena in ledger.arenas.values()]

    (learning, has_cohort), (plain, _) = history("auto"), history("slab")
    assert has_cohort
    assert len(learning) == len(plain)
    assert sum(one != other for one, other in zip(learning, plain, strict=True)) == 0


def test_threads_that_each_ask_for_little_add_up(record):
    (path,) = record(30, 2000, 100, "idle")
    assert objects(path)


def test_idle_threads_do_not_keep_the_rest_from_being_recorded(record):
    (path,) = record(600, 60, 10, "late")
    late = [packed for _, packed in windows(path) if packed[4:8] == struct.pack("<I", 2000)]
    assert len(late) > MOST_WINDOWS / 2


def test_it_is_bounded_and_holds_no_contents(record, folder):
    (path,) = record(1, 2_000_000, 1000)
    _, _, seen, kept = HEADER.unpack_from(path.read_bytes())
    assert (seen > 2 * MOST_WINDOWS, kept) == (True, MOST_WINDOWS)
    assert sum(file.stat().st_blocks * 512 for file in folder.iterdir()) < 13 * MIB
    assert not any(b"swordfish" in file.read_bytes() for file in folder.iterdir())


def test_it_makes_do_with_the_room_that_there_is(record, replay):
    (path,) = record(
        1, 500_000, 1000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))
    )
    assert len(list(windows(path))) == MIB // WINDOW_SIZE
    assert replay(path).returncode == 0


def test_a_signal_handler_may_fork(record):
    paths = record(1, 500, 100, "forking")
    assert len(paths) == 41
    assert all(len(objects(path)) > 10_000 for path in paths)


@pytest.mark.parametrize("delay", [0, 0.003, 0.1])
def test_a_killed_process_leaves_a_recording(start, folder, replay, delay):
    def has_objects(path):
        with path.open("rb") as file:
            return any(file.read(HEADER.size + WINDOW.size)[-4:])

    with start(2, 10**12, 1000) as process:
        try:
            while process.poll() is None and not any(map(has_objects, folder.glob("*.recording"))):
                time.sleep(0.001)
            time.sleep(delay)
        finally:
            process.kill()
    (path,) = folder.glob("*.recording")
    result = replay(path)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[1]) > 0
    assert path.with_suffix(".live").exists()


def test_only_the_largest_of_ended_processes_are_kept(folder):
    def leave(pid, pages, suffixes=("recording", "live")):
        for suffix in suffixes:
            (folder / f"mcxt-{pid}-0.{suffix}").write_bytes(b"x" * 4096 * pages)

    ended = range(1 << 30, (1 << 30) + 20)
    for pages, pid in enumerate(ended, 1):
        leave(pid, pages)
    leave(ended.stop, 99, ["recording"])
    leave(ended.stop + 1, 99, ["live"])
    leave(os.getpid(), 0)
    drop_smaller_ended(folder)
    left = sorted(int(path.name.split("-")[1]) for path in folder.iterdir())
    assert left == sorted(2 * [os.getpid(), *ended[-ENDED_KEPT:]])


def test_a_ledger_with_another_tag_is_kept_with_its_recording(folder):
    """As under gVisor.  The older ledger is that of the program before an exec."""
    older, *pair = (folder / f"mcxt-{1 << 30}-{end}" for end in ("a.live", "b.live", "c.recording"))
    for path in (older, *pair):
        path.write_bytes(b"x")
    os.utime(older, (0, 0))
    drop_smaller_ended(folder)
    assert sorted(folder.iterdir()) == pair


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cut short"),
        (HEADER.pack(b"mcxtrec1", 0, 1, 1)[:20], "cut short"),
        (HEADER.pack(b"mcxtrec1", 0, 1, 1) + bytes(1000), "cut short"),
        (bytes(100_000), "not a recording"),
        (HEADER.pack(b"mcxtrec1", 0, 1, 1 << 60), "not a recording"),
    ],
    ids=["empty", "half a header", "half a window", "zeros", "too many windows"],
)
def test_replay_refuses(replay, tmp_path, content, cause):
    path = tmp_path / "bad.recording"
    path.write_bytes(content)
    result = replay(path)
    assert result.returncode == 1
    assert f"{path}: " in result.stderr
    assert cause in result.stderr


def test_replay_gives_each_cell_its_lifetime(shim, compile_c, folder):
    program = compile_c("lifetimes.c", "lifetimes", "-pthread")
    env = {"LD_PRELOAD": str(shim), "MCXT_RECORD": str(folder)}
    subprocess.run([program], env=env, timeout=60, check=True)
    (path,) = folder.glob("*.recording")
    with replaying(find_tool(str(shim)), path, time.monotonic()) as replayer:
        lifetimes = {c.max_size: c.lifetime for c in replayer.cells(replayer.settled_time)}
    orders = dict.fromkeys([48, 96, 200], Lifetime.GROUPED)
    assert lifetimes == {**orders, 112: Lifetime.BRIEF, 64: Lifetime.LASTING}


def test_replay_of_no_windows_pins_nothing(replay, tmp_path):
    path = tmp_path / "new.recording"
    path.write_bytes(HEADER.pack(b"mcxtrec1", 0, 0, 0))
    assert replay(path).stdout.endswith("0 0 0 0\n\n" * 5)


def test_replay_drops_damaged_objects(record, replay, tmp_path):
    (path,) = record(1, 14_000, 1000)
    whole = path.read_bytes()[: HEADER.size + len(list(windows(path))) * WINDOW_SIZE]
    damaged = tmp_path / "damaged.recording"
    for seed in range(12):
        dice, content = random.Random(seed), bytearray(whole)
        for _ in range(2 << seed):
            value = dice.choice([0, 1, 16384, 131072, 131073, 2**32 - 1, dice.getrandbits(17)])
            struct.pack_into("<I", content, dice.randrange(HEADER.size, len(content), 4), value)
        damaged.write_bytes(content)
        result = replay(damaged)
        assert (result.returncode, result.stderr) == (0, ""), seed
