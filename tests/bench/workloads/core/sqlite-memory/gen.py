"""An event export in CSV."""

import random

r = random.Random(4)
words = ["".join(r.choices("abcdefghijklmnop", k=r.randint(3, 10))) for _ in range(3000)]
print("user,kind,amount,note")
for _ in range(400_000):
    note = " ".join(r.choices(words, k=r.randint(2, 25)))
    print(r.randrange(40_000), r.choice(words[:40]), r.randrange(10_000), note, sep=",")
