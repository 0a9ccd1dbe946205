"""An access log: time, user, path, status, bytes."""

import random

r = random.Random(3)
for t in range(300_000):
    user = t // 10 + int(r.expovariate(1 / 4000))
    section = r.choice(["shop", "blog", "api/v2/items", "static/img"])
    path = f"/{section}/{int(r.paretovariate(0.35)) % 50_000}"
    print(t, f"u{user}", path, r.choice([200] * 8 + [304, 404]), r.randrange(200, 90_000))
