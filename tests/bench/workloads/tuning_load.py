#!/usr/bin/python3
"""Usage: tuning_load.py CLIENT DROPS START DONE [REQUESTS REPLIES]

Runs a workload's client for each run of `mcxt tune`, whose --load writes a line to the named pipe
START, and reads an exit status from DONE. The client itself cannot be the load: mcxt takes the
settled sample after that has ended, and by then a server has freed the surviving sessions.

The client is paused where measure.c would take its last settled sample, which is before it shuts
the server down: mcxt does that itself.

REQUESTS and REPLIES are named pipes to the server's input and from its output. They are joined to
the socket that the client has as its descriptor 0.
"""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

SETTLE_S = 2
SAMPLING_S = 0.5  # for mcxt to see that the load has ended, and take its last samples


def run_load(stack, client, drops, pipes):
    """Returns False if the client ended too soon."""

    def start(command, **streams):
        process = stack.enter_context(subprocess.Popen([command], **streams))
        stack.callback(process.kill)
        return process

    near, far = map(stack.enter_context, socket.socketpair())
    if pipes:
        with open(pipes[0], "wb") as requests, open(pipes[1], "rb") as replies:
            start("cat", stdin=far, stdout=requests)
            start("cat", stdin=replies, stdout=far)
    process = start(client, stdin=near, stdout=subprocess.PIPE)
    for _ in range(drops):
        if b"@dropped\n" not in process.stdout:  # reads up to that line
            print(f"{client} ended before it had dropped its load", file=sys.stderr)
            return False
    start("cat", stdin=process.stdout, stdout=subprocess.DEVNULL)
    time.sleep(SETTLE_S)
    process.send_signal(signal.SIGSTOP)
    return True


def serve(client, drops, start, done, *pipes):
    while Path(start).read_text():
        with ExitStack() as processes:
            has_settled = run_load(processes, client, int(drops), pipes)
            Path(done).write_text("0\n" if has_settled else "1\n")
            # The next server may be up sooner, and its replies must not go to this client.
            time.sleep(0 if pipes else SAMPLING_S)


signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which ends the client too
serve(*sys.argv[1:])
