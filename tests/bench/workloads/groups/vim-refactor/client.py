#!/usr/bin/python3
"""A rename opens and changes many files, which are then closed. In between, one file at a time.

The survivors are random whole buffers, with their text, undo history, options and syntax rules.
They are closed with those of the next rename.
"""

import os
import random
import socket
import zlib
from pathlib import Path

import load

SEED, PERCENT = int(os.environ["INPUT_SEED"]), int(os.environ["INPUT_PERCENT"])
r = random.Random(43 + SEED)
TOUCHED = 340 * PERCENT // 100
REVIEWED = TOUCHED * 7 // 100
WORDS = ["".join(r.choices("etaoinshrdlucmfw", k=r.randint(3, 9))) for _ in range(400)]
FUNCTIONS = [f"{r.choice(WORDS)}_{r.choice(WORDS)}" for _ in range(60)]
# A function's head, its statements and its end, by the suffix of the file.
LANGUAGES = {
    "c": ("static int {0}(int {1})\n{{", ["{0} = {f}({1}, {2});", "/* {0} {1} {2} */"], "}"),
    "py": ("def {0}({1}):", ["{0} = {f}({1}, '{2}')", "{0}.{1}.append({2})"], ""),
    "js": ("function {0}({1}) {{", ["const {0} = {f}({1}, '{2}');", "{0}.{1} += {2};"], "}"),
    "sh": ("{0}() {{", ['{f} "${0}" --{1}={2}', "# {0} {1} {2}"], "}"),
}
under_review = []
editor = socket.socket(fileno=0)
replies = editor.makefile("rb")


def make_function(suffix):
    head, statements, end = LANGUAGES[suffix]
    body = ["    " + each for each in r.choices(statements, k=r.randint(3, 40))]
    lines = [each.format(*r.choices(WORDS, k=3), f=r.choice(FUNCTIONS)) for each in [head, *body]]
    return "\n".join([*lines, end, "\n"])


def make_project():
    functions = {suffix: [make_function(suffix) for _ in range(200)] for suffix in LANGUAGES}
    for number, suffix in enumerate(r.choices(list(LANGUAGES), [8, 6, 5, 1], k=2 * TOUCHED)):
        path = Path(f"{r.choice(WORDS)}{number}.{suffix}")
        count = min(1 + int(r.lognormvariate(4, 1)), 600)
        path.write_text("".join(r.choices(functions[suffix], k=count)))
        yield path.name


def ask(expression):
    editor.sendall(f"Reply {expression}\n".encode())
    reply = replies.readline()
    assert reply, "the editor hung up"
    return zlib.crc32(reply)


def rename(count):
    """Returns the files that it opened, and a checksum."""
    files = r.sample([each for each in FILES if each not in under_review], count)
    old, new = r.choice(FUNCTIONS), "_".join(r.choices(WORDS, k=3))
    ask("setqflist([])")
    return files, sum(ask(f"Rename('{each}', '{old}', '{new}')") for each in files)


def close(files):
    return sum(ask(f"Close('{each}')") for each in files)


def refactor(_):
    files, total = rename(TOUCHED)
    reviewed = r.sample(files, REVIEWED)
    total += close(under_review + [each for each in files if each not in reviewed])
    under_review[:] = reviewed
    return total


def tick():
    files, total = rename(1)
    return total + close(files)


FILES = list(make_project())
load.drive(refactor, None, tick)
editor.sendall(b"qall!\n")
