#!/usr/bin/python3
"""The client of an HTTP service that prints its loopback port, and ends when its input closes.

Makes $REQUESTS requests, chosen by $SEED, over $CONNECTIONS connections. Then it only makes four
health checks a second, until the service has settled.
"""

import http.client
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

HEALTH_CHECKS = 10
HEALTH_CHECK_S = 0.25


def fetch(port, paths):
    """Returns the bytes received, over one connection."""
    total = 0
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as server:
        for path in paths:
            server.request("GET", f"/{path}")
            response = server.getresponse()
            assert response.status == 200, response.status
            total += len(response.read())
    return total


def main():
    port = int(input())
    requests, connections, seed = (int(os.environ[n]) for n in ("REQUESTS", "CONNECTIONS", "SEED"))
    keys = random.Random(seed).choices(range(1_000_000), k=requests)
    shares = [keys[first::connections] for first in range(connections)]
    with ThreadPoolExecutor(connections) as pool:
        print(sum(pool.map(partial(fetch, port), shares)))
    print("@dropped", flush=True)
    for _ in range(HEALTH_CHECKS):
        time.sleep(HEALTH_CHECK_S)
        fetch(port, ["health"])


if __name__ == "__main__":
    main()
