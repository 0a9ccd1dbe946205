"""A reporting API, with a thread for each connection. A request filters, joins and groups."""

import http.server
import sys
import threading

import numpy as np
import pandas as pd

ROWS, USERS = 600_000, 20_000
rng = np.random.default_rng(7)
orders = pd.DataFrame(
    {
        "user": rng.integers(0, USERS, ROWS),
        "price": rng.random(ROWS),
        "qty": rng.integers(1, 9, ROWS),
        "day": rng.integers(0, 365, ROWS),
    }
)
users = pd.DataFrame({"user": np.arange(USERS), "region": rng.integers(0, 40, USERS)})
recent = {}


def report(key):
    part = orders[orders.day <= 20 + key % 200].merge(users, on="user")
    groups = part.assign(total=part.price * part.qty).groupby(["region", "qty"])
    result = groups.total.agg(["sum", "mean"])
    recent[key % 64] = result
    return result.head().to_json().encode()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        body = b"ok" if self.path == "/health" else report(int(self.path[1:]))
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
