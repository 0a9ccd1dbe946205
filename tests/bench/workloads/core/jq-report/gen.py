"""An order export: one JSON array."""

import json
import random

r = random.Random(1)
words = ["".join(r.choices("abcdefghijklmnop", k=r.randint(3, 10))) for _ in range(3000)]
print(
    json.dumps(
        [
            {
                "id": i,
                "customer": {"name": f"customer {r.randrange(5000)}", "city": r.choice(words)},
                "note": " ".join(r.choices(words, k=r.randint(0, 20))),
                "tags": r.choices(words[:50], k=r.randint(0, 4)),
                "items": [
                    {
                        "sku": r.choice(words),
                        "cents": r.randrange(100, 9999),
                        "count": r.randint(1, 5),
                    }
                    for _ in range(r.randint(1, 5))
                ],
            }
            for i in range(50_000)
        ]
    )
)
