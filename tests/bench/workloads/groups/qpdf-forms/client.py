#!/usr/bin/python3
"""Many people open a form and fill it in. Most then sign or decline it.

The survivors are random whole documents, which are signed or declined during the next rush.
"""

import itertools
import os
import random
import socket
import zlib

import load

SEED, PERCENT = int(os.environ["INPUT_SEED"]), int(os.environ["INPUT_PERCENT"])
r = random.Random(42 + SEED)
RUSH = 300 * PERCENT // 100
LATE = RUSH * 6 // 100
IN_FLIGHT = 16
WORDS = ["".join(r.choices("abcdefghijklmnop", k=r.randint(3, 10))) for _ in range(1000)]
numbers = itertools.count()
waiting = []
server = socket.socket(fileno=0)
replies = server.makefile("rb")


def receive():
    reply = replies.readline()
    assert reply, "the server hung up"
    return zlib.crc32(reply)


def ask(requests):
    """Replies come in any order, so no two of the requests may name the same document."""
    total = 0
    for count, request in enumerate(requests):
        if count >= IN_FLIGHT:
            total += receive()
        server.sendall(f"{request}\n".encode())
    return total + sum(receive() for _ in requests[:IN_FLIGHT])


def open_form(document):
    return f"open {document} {r.randrange(10_000)}"


def fill(document):
    return f"fill {document} {' '.join(r.choices(WORDS, k=r.randint(1, 6)))}"


def finish(document):
    return f"{'sign' if r.random() < 0.7 else 'decline'} {document}"


def rush(_):
    """People arrive in waves, and each wave fills in its forms while the next opens theirs."""
    documents, wave, total = [], [], 0
    while wave or len(documents) < RUSH:
        requests = [fill(each) for each in wave]
        wave = list(itertools.islice(numbers, min(30, RUSH - len(documents))))
        documents += wave
        requests += map(open_form, wave)
        r.shuffle(requests)
        total += ask(requests)
    r.shuffle(documents)
    leaving = waiting + documents[LATE:]
    waiting[:] = documents[:LATE]
    r.shuffle(leaving)
    return total + ask([finish(each) for each in leaving])


def tick():
    document = next(numbers)
    return sum(ask([step(document)]) for step in (open_form, fill, finish))


load.drive(rush, None, tick)
