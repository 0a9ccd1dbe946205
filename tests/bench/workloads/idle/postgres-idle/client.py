#!/usr/bin/python3
"""Has each connection of a pool sort a few times, then holds them all open without a query."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg2
from load import stop

CONNECTIONS = 24
IDLE_S = 3  # past the two seconds that measure.c waits, and a slow sample
SEED = int(os.environ["INPUT_SEED"])
PERCENT = int(os.environ["INPUT_PERCENT"])

# Rows, and the bytes of text in each: sorts of 20 to 40 MB.
SORTS = [(100_000, 300), (150_000, 60), (60_000, 400)]
QUERY = """
    SELECT count(*), sum(length(note)), sum(id) FROM (
        SELECT id, rpad('', %(width)s + id %% 32, 'note') AS note
        FROM (SELECT generate_series(1, %(rows)s) AS id) AS ids
        ORDER BY hashint4(id + %(seed)s), id, note OFFSET %(rows)s / 2
    ) AS upper_half"""


def connect():
    connection = psycopg2.connect(host=os.getcwd(), user="bench", dbname="postgres")
    connection.autocommit = True
    return connection


def wait_for_server():
    pid_file = Path("data/postmaster.pid")
    for _ in range(3000):
        if pid_file.exists() and "ready" in pid_file.read_text().split():
            return
        time.sleep(0.01)
    raise SystemExit("the server did not start")


def ask(connection, query, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchall()


def sort(number, connection):
    seed = SEED + number * len(SORTS)
    return [
        ask(connection, QUERY, {"rows": rows * PERCENT // 100, "width": width, "seed": seed + turn})
        for turn, (rows, width) in enumerate(SORTS)
    ]


def check_preload(connection):
    """The loader only warns of a library that it cannot load, and glibc would be measured again."""
    library = os.environ["PRELOAD"]
    [[maps]] = ask(connection, "SELECT pg_read_file('/proc/self/maps')")
    if library and os.path.realpath(library) not in maps:
        raise SystemExit(f"the backends have not loaded {library}")


wait_for_server()
with ExitStack() as stack:
    stack.callback(stop, "data/postmaster.pid")
    pool = [stack.enter_context(closing(connect())) for _ in range(CONNECTIONS)]
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        print(*threads.map(sort, range(CONNECTIONS), pool), sep="\n")
    print("@dropped", flush=True)
    time.sleep(IDLE_S)
    check_preload(pool[0])
