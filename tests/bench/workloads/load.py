#!/usr/bin/python3
"""The timetable that the sets `bursts` and `groups` follow, and what their clients share.

Bursts alternate with light traffic. Every fourth burst, starting with the third, is another kind
of work. A plain run has four bursts and lets the first and the last settle. With $DURATION, in
seconds, there is one burst every three seconds and each of them settles. A workload of
`groups` has no other kind of work, and its plain run has three bursts.

Run as a program, this is the client of a server that answers each line of its input with a line.
"""

import os
import signal
import socket
import time
from pathlib import Path

PERIOD_S = 3
TICK_S = 0.05
SETTLING_TICKS = 45  # a little over the two seconds that measure.c waits
PAUSE_TICKS = 3


def drive(usual, unusual, tick):
    """The bursts take their number. What all three return is printed, and so checksummed.

    `unusual` is None if there is only one kind of burst.
    """
    duration = int(os.environ.get("DURATION") or 0)
    count = max(1, duration // PERIOD_S) if duration else (4 if unusual else 3)
    for number in range(count):
        start = time.monotonic()
        print((unusual if unusual and number % 4 == 2 else usual)(number))
        settles = duration or number in (0, count - 1)
        if settles:
            print("@dropped", flush=True)
        for _ in range(SETTLING_TICKS if settles else PAUSE_TICKS):
            print(tick())
            time.sleep(TICK_S)
        if duration:
            time.sleep(max(0, start + PERIOD_S - time.monotonic()))


def connect(path):
    """Waits for a server that is still starting."""
    for _ in range(3000):
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(path) == 0:
            connection.settimeout(30)
            return connection
        connection.close()
        time.sleep(0.01)
    raise SystemExit(f"nothing listens on {path}")


def read_body(connection):
    """The body of a successful reply to an HTTP/1.0 request. The headers hold the date."""
    with connection, connection.makefile("rb") as stream:
        head, _, body = stream.read().partition(b"\r\n\r\n")
    assert head.split()[1:2] == [b"200"], head
    return body


def stop(pid_file):
    os.kill(int(Path(pid_file).read_text().splitlines()[0]), signal.SIGTERM)


def drive_by_lines(has_unusual=True):
    with socket.socket(fileno=0) as server, server.makefile("rw") as stream:

        def ask(request):
            print(request, file=stream, flush=True)
            reply = stream.readline()
            assert reply, "the server hung up"
            return reply.rstrip()

        unusual = (lambda _: ask("unusual")) if has_unusual else None
        drive(lambda _: ask("usual"), unusual, lambda: ask("tick"))


if __name__ == "__main__":
    drive_by_lines()
