#!/usr/bin/env python3
"""The shim's side of MCXT_LIVE, and the report's samples.  Run from the build folder."""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import signal
import stat
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

SHIM = os.environ["TEST_SHIM"]
SUBJECT = Path("tests/live/subject").resolve()
TYPES = ["aset", "generation", "slab", "bump"]
KIB, MIB = 1 << 10, 1 << 20
NOBODY = 65534
NO_SECCOMP = 77

# As in preload/pages/ledger_format.h.
HEADER = struct.Struct("<8sIIQIIII")
INCOMPLETE = 2
TAIL, TAIL_AT = struct.Struct("<QQQQI"), 312
COUNTERS, SPANS, TILE = 6, 7, 8
BLOCK, LARGE, JEMALLOC = 1, 2, 3

# What "fill" leaves in the heap is more than this.
FILLED = 35 * MIB


def read_ledger(path):
    """Its header, and the bytes that were asked for by its samples and large chunks."""
    with path.open("rb") as file:
        magic, version, offset, used, pid, flags, _, stride = HEADER.unpack(file.read(HEADER.size))
        file.seek(0)
        data = file.read(used)
    assert (magic, version) == (b"mcxtlive", 1)
    held = in_blocks = in_caches = 0
    returned, refaulted, _, _, threads = TAIL.unpack_from(data, TAIL_AT)
    while offset < used:
        kind, size = struct.unpack_from("<II", data, offset)
        assert 1 <= kind <= TILE, offset
        assert 8 <= size <= used - offset, offset
        body = data[offset + 8 : offset + size]
        if kind == TILE:
            for (word,) in struct.iter_unpack("<Q", body[8:]):
                if space := (word >> 29 & 0x7FFF) * 8:
                    held += max(space, stride) * (space - (word & 0xFFFF)) / space
        elif kind == SPANS:
            spans = list(struct.iter_unpack("<QQQIHBB", body))
            held += sum(asked for start, _, asked, _, _, of, _ in spans if start and of == LARGE)
            blocks = (both for start, _, both, _, _, of, _ in spans if start and of == BLOCK)
            in_blocks += sum(both & 0xFFFFFFFF for both in blocks)
        elif kind == COUNTERS:
            in_caches += struct.unpack_from("<18q", body)[-1]
        offset += size
    return SimpleNamespace(
        pid=pid,
        is_complete=not flags & INCOMPLETE,
        held=held,
        in_blocks=in_blocks,
        in_caches=in_caches,
        returned=returned,
        refaulted=refaulted,
        threads=threads,
        data=data,
    )


def anonymous_bytes(pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"^Anonymous: +(\d+)", rollup, re.M)[1]) * KIB


def limited(which, value):
    return lambda: resource.setrlimit(which, (value, value))


def can_drop_root():
    """A user namespace may have no other user to become."""
    try:
        return subprocess.run(["true"], user=NOBODY, check=False).returncode == 0
    except OSError:
        return False


class Case(unittest.TestCase):
    shim, subject = SHIM, SUBJECT

    def setUp(self):
        parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        folder = tempfile.TemporaryDirectory(dir=parent)
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, steps, prepare=None, **settings):
        settings = {"live": self.folder, **settings}
        variables = {
            f"MCXT_{name.upper()}": str(v) for name, v in settings.items() if v is not None
        }
        self.process = subprocess.Popen(
            [self.subject, *steps.split()],
            env={"LD_PRELOAD": self.shim, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
            preexec_fn=prepare,
        )
        self.addCleanup(self.process.__exit__, None, None, None)
        self.addCleanup(self.process.kill)

    def number(self):
        """What the next "pause" or "held" prints."""
        line = self.process.stdout.readline()
        if not line:
            self.fail(f"ended with {self.process.wait()}: {self.process.stderr.read()}")
        return int(line)

    def resume(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self, complaint=None):
        """It must succeed, leave no file, and say nothing but the one complaint."""
        _, errors = self.process.communicate("\n", timeout=120)
        assert self.process.returncode == 0, errors
        assert re.search(rf"\Amcxt: MCXT_LIVE.*{complaint}.*\n\Z" if complaint else r"\A\Z", errors)
        assert self.files() == []

    def files(self):
        return sorted(self.folder.glob("*.live"))

    def file_of(self, pid):
        (path,) = self.folder.glob(f"mcxt-{pid}-*.live")
        return path

    def assert_near(self, estimate, truth):
        """A filled heap is dense, and the standard error of its estimates is under 1%."""
        assert 0.95 < estimate / truth < 1.05, (estimate, truth)


class Lifetime(Case):
    def test_only_the_owner_has_access_under_any_umask(self):
        for mask in 0, 0o022, 0o277, 0o777:
            with self.subTest(umask=oct(mask)):
                self.start("pause", prepare=lambda mask=mask: os.umask(mask))
                mode = stat.S_IMODE(self.file_of(self.number()).stat().st_mode)
                self.finish()
                assert mode == 384

    def test_no_descriptor_thread_or_handler(self):
        def belongings(pid):
            status = Path(f"/proc/{pid}/status").read_text()
            lines = re.findall(r"^(?:Threads|SigCgt|SigIgn|SigBlk):.*", status, re.M)
            return sorted(os.listdir(f"/proc/{pid}/fd")), lines

        self.start("fill pause", live=None)
        without = belongings(self.number())
        self.finish()
        self.start("fill fork pause parent pause")
        for _ in "child", "parent":
            pid = self.number()
            assert self.file_of(pid).exists()
            assert belongings(pid) == without
            self.resume()
        self.finish()

    def test_a_clean_end_removes_it(self):
        for end in "exit", "_exit", "_Exit", "":
            with self.subTest(end=end):
                self.start(f"fill pause {end}")
                assert [self.file_of(self.number())] == self.files()
                self.finish()

    def test_it_can_be_read_after_a_kill(self):
        self.start("fill churn held pause")
        held, pid = self.number(), self.number()
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL
        self.assert_near(read_ledger(self.file_of(pid)).held, held)

    def test_exec_replaces_it(self):
        self.start("fill pause exec pause")
        path = self.file_of(self.number())
        assert read_ledger(path).held > FILLED
        self.resume()
        self.number()
        assert self.files() == [path]
        assert read_ledger(path).held < MIB
        self.finish()

    def test_removing_it_is_safe(self):
        self.start("pause fill fork churn parent")
        self.file_of(self.number()).unlink()
        self.finish()


@unittest.skipUnless(os.geteuid() == 0 and can_drop_root(), "needs root")
class DroppingRoot(Case):
    def setUp(self):
        """The build folder may be closed to other users."""
        super().setUp()
        copies = tempfile.TemporaryDirectory()
        self.addCleanup(copies.cleanup)
        Path(copies.name).chmod(0o755)
        self.shim, self.subject = (shutil.copy(each, copies.name) for each in (SHIM, SUBJECT))

    def owners(self):
        return {path.stat().st_uid: path for path in self.files()}

    def test_an_exec_replaces_the_file_where_it_may(self):
        self.folder.chmod(0o777)
        self.start("drop-root exec pause")
        self.number()
        assert list(self.owners()) == [NOBODY]
        self.finish()

    def test_in_a_sticky_folder_it_takes_the_next_tag(self):
        self.folder.chmod(0o1777)
        self.start("drop-root exec exec fill pause")
        pid, files = self.number(), self.owners()
        assert len(self.files()) == 2
        older, newer = (int(files[user].stem.split("-")[2], 16) for user in (0, NOBODY))
        assert newer == (older + 1) % (1 << 32)
        ledger = read_ledger(files[NOBODY])
        assert (ledger.pid, ledger.held > FILLED) == (pid, True)
        files[0].unlink()
        self.finish()

    def test_no_later_tag_is_left_once_the_first_is_free_again(self):
        """A reader would take the file with that tag for the newer one."""
        self.folder.chmod(0o1777)
        self.start("drop-root exec pause exec pause")
        self.number()
        first = self.owners()[0]
        first.unlink()
        self.resume()
        self.number()
        assert self.files() == [first]
        self.finish()

    def test_a_folder_that_is_closed_to_the_new_user_is_named_as_the_cause(self):
        self.folder.chmod(0o755)
        self.start("drop-root exec pause")
        self.file_of(self.number()).unlink()
        self.finish("Permission denied")


class Forks(Case):
    def test_a_child_has_its_own_and_leaves_its_parents_alone(self):
        self.start("fill fork pause churn empty pause _exit parent pause")
        child = self.number()
        parents_file = self.file_of(self.process.pid)
        before, copy = read_ledger(parents_file), read_ledger(self.file_of(child))
        assert before.held > FILLED
        assert (copy.pid, copy.held) == (child, before.held)
        self.resume()
        self.number()
        assert read_ledger(self.file_of(child)).held < MIB
        assert read_ledger(parents_file).data == before.data
        self.resume()
        self.number()
        assert self.files() == [parents_file]
        self.finish()

    def assert_only_parents_is_left(self, steps):
        self.start(f"{steps} pause")
        pid = self.number()
        assert [path.name.split("-")[1] for path in self.files()] == [str(pid)]
        assert read_ledger(self.file_of(pid)).pid == pid
        self.finish()

    def test_a_vfork_child_does_not_remove_it(self):
        self.assert_only_parents_is_left("vfork")

    def test_nor_does_a_child_that_is_stopped_at_once(self):
        self.assert_only_parents_is_left("fork-and-stop-child")

    def test_from_a_signal_handler_while_the_file_grows(self):
        self.assert_only_parents_is_left("fill-with-forks")

    def test_with_a_fork_handler_that_allocates(self):
        self.start("arm-fork-handler fork churn pause parent churn pause")
        for _ in "child", "parent":
            pid = self.number()
            assert read_ledger(self.file_of(pid)).pid == pid
            self.resume()
        self.finish()


class Limits(Case):
    def test_a_file_size_that_allows_nothing(self):
        self.start("fill", prepare=limited(resource.RLIMIT_FSIZE, 100))
        self.finish("too large")

    def test_a_file_size_that_allows_little(self):
        self.start("fill fork churn parent pause", prepare=limited(resource.RLIMIT_FSIZE, 20000))
        assert not read_ledger(self.file_of(self.number())).is_complete
        self.finish()

    def test_a_file_size_that_is_lowered_before_a_fork(self):
        self.start("forbid-files fork fill churn parent fill")
        self.finish("too large")

    def test_all_of_an_address_space_is_used(self):
        self.start("exhaust fill held pause", prepare=limited(resource.RLIMIT_AS, 128 * MIB))
        held = self.number()
        self.assert_near(read_ledger(self.file_of(self.number())).held, held)
        self.finish()

    def test_a_fork_with_no_address_space_left(self):
        self.start("fill forbid-mappings fork empty parent empty pause")
        assert [self.file_of(self.number())] == self.files()
        self.finish()

    def test_every_way_to_exit_under_the_documented_filter(self):
        for answer, files_left in ("allow", 0), ("refuse", 1):
            for end in "exit", "_exit", "_Exit":
                with self.subTest(answer=answer, end=end):
                    self.start(f"confine-and-{answer} fill empty fill {end}")
                    if self.process.wait(120) == NO_SECCOMP:
                        self.skipTest("needs seccomp")
                    assert (self.process.returncode, len(self.files())) == (0, files_left)
                    for path in self.files():
                        path.unlink()


class Values(Case):
    def test_bad_ones_are_named_and_ignored(self):
        (self.folder / "plain").touch()
        for value, complaint in [
            ("1", "ambiguous"),
            ("off", "ambiguous"),
            ("~/live", "expanded"),
            ("missing", "No such file"),
            ("plain", "Not a directory"),
            ("x" * 300, "too long"),
            ("x" * 5000, "longer than"),
        ]:
            with self.subTest(value=value[:20]):
                self.start("fork fill parent", live=value)
                self.finish(complaint)

    def test_an_empty_one_is_off(self):
        self.start("pause", live="")
        self.number()
        assert self.files() == []
        self.finish()

    def test_a_relative_folder(self):
        self.start("pause", live=".")
        assert [self.file_of(self.number())] == self.files()
        self.finish()


class Samples(Case):
    SETTINGS = (
        ("", {}),
        ("", {"live": None}),
        ("perturb", {}),
        ("perturb", {"check": 1}),
        ("", {"rules": "generation size=..100; bump size=101..400; slab size=1K..2K"}),
        *(("", {"policy": policy}) for policy in TYPES),
    )

    def report(self, complaint=None):
        self.finish(complaint)
        return json.loads((self.folder / "report.json").read_text())

    @staticmethod
    def held_sites(report):
        return [
            site
            for site in report["sites"]
            if any((frame["function"] or "").startswith("held_") for frame in site["frames"])
        ]

    def test_sites_add_up_to_what_is_held(self):
        for first, settings in self.SETTINGS:
            with self.subTest(first, **settings):
                self.start(f"{first} fill churn held", stats="report.json", **settings)
                held = self.number()
                report = self.report()
                sites = self.held_sites(report)
                assert report["is_complete"]
                self.assert_near(sum(site["requested_bytes"] for site in sites), held)
                if "policy" in settings:
                    types = {report["arenas"][site["arena"]]["type"] for site in sites}
                    assert types == {settings["policy"]}

    def test_each_type_adds_up_when_they_are_mixed(self):
        rules = "generation size=..500; bump size=501..3000; slab size=3001..4500; aset size=4501.."
        self.start("fill churn", stats="report.json", rules=rules)
        report = self.report()
        exact, sampled = dict.fromkeys(TYPES, 0), dict.fromkeys(TYPES, 0)
        for arena in report["arenas"]:
            exact[arena["type"]] += arena["live_bytes"]
        for site in report["sites"]:
            sampled[report["arenas"][site["arena"]]["type"]] += site["live_bytes"]
        for each in TYPES:
            self.assert_near(sampled[each], exact[each])

    def test_none_is_left_when_all_is_freed(self):
        for first, settings in self.SETTINGS:
            with self.subTest(first, **settings):
                self.start(f"{first} fill churn empty", stats="report.json", **settings)
                report = self.report()
                assert sum(each["bytes"] for each in report["served"].values()) > FILLED
                assert self.held_sites(report) == []

    def test_other_allocators_are_not_sampled(self):
        for policy in "jemalloc", "system":
            with self.subTest(policy):
                self.start("fill churn pause", policy=policy)
                assert read_ledger(self.file_of(self.number())).held == 0
                self.process.communicate("\n")
                assert self.process.returncode == 0

    def test_the_report_is_whole_after_the_main_thread_has_gone(self):
        """Then only the kernel knows where the program is, and where the link leads."""
        (self.folder / "link.json").symlink_to("report.json")
        (self.folder / "report.json").touch()
        self.subject = shutil.copy(SUBJECT, self.folder)
        self.start("outlive-main fill pause", stats="link.json")
        self.number()
        os.rename(self.subject, self.folder / "moved")
        report = self.report()
        assert self.held_sites(report)
        assert report["heap"]["held_bytes"] < report["kernel"]["anonymous_bytes"]

    def test_the_report_does_not_need_the_file(self):
        self.start("fill held", live="missing", stats="report.json")
        held = self.number()
        sites = self.held_sites(self.report("No such file"))
        self.assert_near(sum(site["requested_bytes"] for site in sites), held)


class Totals(Case):
    def next_ledger(self):
        ledger = read_ledger(self.file_of(self.number()))
        self.resume()
        return ledger

    def test_a_flush_takes_from_the_blocks_just_what_the_cache_was_said_to_hold(self):
        """The figure is a running balance, so one byte miscounted anywhere would stay in it."""
        for first, settings in (
            ("", {}),
            ("perturb", {}),
            ("", {"rules": "generation size=..100; bump size=101..400 arena=b; slab size=1K..2K"}),
            *(("", {"policy": policy}) for policy in TYPES),
        ):
            with self.subTest(first, **settings):
                self.start(f"{first} fill churn empty fill pause trim pause", **settings)
                before, after = self.next_ledger(), self.next_ledger()
                self.finish()
                assert before.in_caches == before.in_blocks - after.in_blocks
                assert before.in_caches > 0 or settings
                assert (after.in_caches, after.threads) == (0, 1)

    def test_a_cache_that_the_background_thread_shares_adds_up_too(self):
        self.start("fill churn empty trim trim pause", background=1)
        assert self.next_ledger().in_caches == 0
        self.finish()

    def test_growth_is_no_refault_and_a_second_round_is(self):
        self.start("fill pause empty trim pause fill pause", decay=0)
        first, emptied, second = (self.next_ledger() for _ in range(3))
        self.finish()
        assert first.refaulted < MIB
        self.assert_near(emptied.returned, second.refaulted)
        assert FILLED < second.refaulted < 1.25 * FILLED

    def changes_between_pauses(self, steps):
        """In the kernel's figure, and in the two totals."""
        self.start(steps, decay="never")
        readings = []
        for _ in "before", "after":
            pid = self.number()
            ledger = read_ledger(self.file_of(pid))
            readings.append((anonymous_bytes(pid), ledger.returned, ledger.refaulted))
            self.resume()
        self.finish()
        return [after - before for before, after in zip(*readings, strict=True)]

    def test_a_page_that_left_before_its_block_is_returned_only_once(self):
        grown, returned, _ = self.changes_between_pauses(
            "fill touch pause thin trim empty trim pause"
        )
        self.assert_near(returned, -grown)

    def test_and_is_a_refault_when_another_block_takes_its_place(self):
        grown, returned, refaulted = self.changes_between_pauses(
            "fill touch thin trim empty pause fill touch pause"
        )
        assert abs(refaulted - returned - grown) < FILLED / 25

    def test_a_child_that_has_to_share_the_file_does_not_reset_it(self):
        self.start("fill empty fill pause forbid-mappings fork _exit parent pause", decay=0)
        before, after = self.next_ledger(), self.next_ledger()
        self.finish()
        assert after.refaulted == before.refaulted > FILLED

    def test_a_child_counts_from_zero_and_keeps_its_cache(self):
        self.start("fill empty fill pause fork pause parent", decay=0)
        parent, child = self.next_ledger(), self.next_ledger()
        self.finish()
        assert parent.refaulted > FILLED
        assert (child.returned, child.refaulted, child.threads) == (0, 0, 1)
        assert child.in_caches == parent.in_caches > 0


class Overwritten(Case):
    """As by a child that was made without the fork handlers.  Only the figures may suffer."""

    def survive(self, steps, change, **settings):
        """`change` gives offsets, and the bytes to put there."""
        self.start(f"fill pause {steps}", stats="report.json", **settings)
        path = self.file_of(self.number())
        with path.open("r+b", 0) as file:
            for offset, data in change(read_ledger(path).data):
                os.pwrite(file.fileno(), data, offset)
        self.finish()
        assert json.loads((self.folder / "report.json").read_text())["moment"] == "exit"

    def test_with_random_words(self):
        def scribble(data):
            for _ in range(count):
                word = chance.getrandbits(chance.choice((4, 16, 32, 47, 64)))
                yield chance.randrange(0, len(data), 8), struct.pack("<Q", word)

        for count in 30, 1000, 30000:
            for policy in "auto", "jemalloc":
                with self.subTest(count=count, policy=policy):
                    chance = random.Random(count)
                    self.survive("churn fork churn parent empty fill", scribble, policy=policy)

    def test_with_a_last_record_that_is_too_short_for_its_kind(self):
        def shorten(data):
            first, last = HEADER.unpack_from(data)[2], len(data) - 8
            yield first, struct.pack("<II", 0, last - first)
            yield last, struct.pack("<II", SPANS, 8)

        self.survive("", shorten)

    def test_with_ranges_that_would_take_hours_to_measure(self):
        def stretch(data):
            offset = HEADER.unpack_from(data)[2]
            while (record := struct.unpack_from("<II", data, offset))[0] != SPANS:
                offset += record[1]
            entry = struct.pack("<QQQIHBB", 4 * KIB, 1 << 46, 0, 0, 0, kind, 1)
            yield offset + 8, entry * ((record[1] - 8) // len(entry))

        for kind in LARGE, JEMALLOC:
            with self.subTest(kind=kind):
                self.survive("", stretch)


class Mounts(Case):
    """mounts.sh runs these, in a namespace of their own."""

    def mount(self, kind, options):
        subprocess.run(["mount", "-t", kind, "-o", options, kind, self.folder], check=True)
        self.addCleanup(subprocess.run, ["umount", "--lazy", self.folder], check=True)

    def use_up(self, but=0):
        with contextlib.suppress(OSError), (self.folder / "filler").open("wb", 0) as filler:
            while True:
                filler.write(bytes(4 * KIB))
        os.truncate(self.folder / "filler", (self.folder / "filler").stat().st_size - but)

    def test_read_only(self):
        self.mount("tmpfs", "ro")
        self.start("fill")
        self.finish("Read-only")

    def test_unsuitable(self):
        self.mount("mqueue", "rw")
        self.start("fill")
        self.finish("not tmpfs")

    def test_full_at_the_start(self):
        self.mount("tmpfs", "size=1m")
        self.use_up()
        self.start("fill fork churn parent")
        self.finish("No space")

    def test_filling_later(self):
        self.mount("tmpfs", "size=1m")
        self.start("pause fill churn pause empty")
        path = self.file_of(self.number())
        assert read_ledger(path).is_complete
        self.use_up()
        self.resume()
        self.number()
        assert not read_ledger(path).is_complete
        self.finish()

    def test_full_at_a_fork(self):
        self.mount("tmpfs", "size=1m")
        for room in 0, 16 * KIB:
            with self.subTest(room=room):
                self.start("fill pause fork churn empty fill pause parent")
                path = self.file_of(self.number())
                before = read_ledger(path)
                self.use_up(but=room)
                self.resume()
                self.number()
                assert self.files() == [path]
                assert read_ledger(path).data == before.data
                self.finish("No space")
                (self.folder / "filler").unlink()


if __name__ == "__main__":
    cases = ["Lifetime", "DroppingRoot", "Forks", "Limits", "Values", "Samples", "Totals"]
    unittest.main(defaultTest=[*cases, "Overwritten"])
