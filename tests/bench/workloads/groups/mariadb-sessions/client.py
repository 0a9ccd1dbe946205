#!/usr/bin/python3
"""A shop's application servers open many connections, eight at a time, and work on each.

The survivors are random whole sessions, each with its thread, buffers, prepared statements, user
variables and temporary table. They serve the light traffic, and close after the next rush. The
server's caches of tables and threads stay.
"""

import os
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import load
import MySQLdb

SEED, PERCENT = int(os.environ["INPUT_SEED"]), int(os.environ["INPUT_PERCENT"])
r = random.Random(33 + SEED)
SESSIONS = 200 * PERCENT // 100
STAYING = SESSIONS * 6 // 100
ROWS = 2000  # of customers, and of products
COLUMNS = ["c.name", "c.city", "p.title", "p.price", "p.description", "o.quantity"]
COLUMNS += ["p.price * o.quantity", "CONCAT(c.name, ', ', c.city)", "LEFT(p.description, 80)"]
HISTORY = (
    "FROM orders o JOIN customers c ON c.id = o.customer JOIN products p ON p.id = o.product"
    " WHERE o.customer = ?"
)
sessions = []


def connect():
    return MySQLdb.connect(unix_socket="socket", user="root", database="shop", autocommit=True)


class Session:
    """It has random numbers of its own, so that the order of the threads does not matter."""

    def __init__(self, seed):
        self.r = random.Random(seed)
        self.connection = connect()
        self.statements = self.r.randint(4, 24)
        self.crc = 0
        for number in range(self.statements):
            self.ask(f"PREPARE s{number} FROM %s", self.statement())
            self.execute(number)
        for number in range(self.r.randint(2, 12)):
            length = min(int(self.r.lognormvariate(5.5, 1.5)), 30_000)
            self.ask(f"SET @state{number} = %s", self.r.randbytes(length).hex())
        if self.r.random() < 0.5:
            self.ask(
                "CREATE TEMPORARY TABLE shortlist (PRIMARY KEY (id)) ENGINE = MEMORY"
                " SELECT id, title, price FROM products WHERE id >= %s ORDER BY id LIMIT %s",
                self.r.randint(1, ROWS),
                self.r.randint(5, 200),
            )
            self.ask("SELECT * FROM shortlist ORDER BY price, id LIMIT 10")

    def ask(self, query, *values):
        with self.connection.cursor() as cursor:
            cursor.execute(query, values)
            self.crc = zlib.crc32(repr(cursor.fetchall()).encode(), self.crc)

    def statement(self):
        columns = ", ".join(self.r.sample(COLUMNS, self.r.randint(1, 6)))
        prices = ", ".join(map(str, self.r.sample(range(500), self.r.randint(2, 40))))
        return self.r.choice(
            [
                "SELECT * FROM customers WHERE id = ?",
                "SELECT title, price, description FROM products WHERE id = ?",
                f"SELECT {columns} {HISTORY} ORDER BY o.id DESC LIMIT 5",
                f"SELECT {columns} {HISTORY} AND p.price IN ({prices}) ORDER BY o.id",
                f"SELECT o.quantity, SUM(p.price) {HISTORY} GROUP BY 1 ORDER BY 1",
            ]
        )

    def execute(self, number):
        self.ask(f"EXECUTE s{number} USING %s", self.r.randint(1, ROWS))

    def work(self):
        for _ in range(3):
            self.execute(self.r.randrange(self.statements))
        return self.crc


def rush(_):
    with ThreadPoolExecutor(8) as threads:
        arrived = list(threads.map(Session, [r.getrandbits(64) for _ in range(SESSIONS)]))
        crc = sum(threads.map(Session.work, sessions + arrived))
    r.shuffle(arrived)
    leaving = sessions + arrived[STAYING:]
    sessions[:] = arrived[:STAYING]
    for session in leaving:
        session.connection.close()
    return crc


def tick():
    return sum(session.work() for session in r.sample(sessions, 2))


load.connect("socket").close()
load.drive(rush, None, tick)
connect().query("SHUTDOWN")
