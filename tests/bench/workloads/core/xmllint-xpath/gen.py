"""A product catalogue in XML."""

import random

r = random.Random(2)
words = ["".join(r.choices("abcdefghijklmnop", k=r.randint(3, 10))) for _ in range(3000)]


def text(most):
    return " ".join(r.choices(words, k=r.randint(2, most)))


print("<catalogue>")
for i in range(90_000):
    print(f'<product id="p{i}" group="{r.choice(words)}">')
    print(f" <title>{text(6)}</title><price>{r.randrange(1000)}</price>")
    for _ in range(r.randrange(5)):
        print(f' <review stars="{r.randint(1, 5)}" by="{r.choice(words)}">{text(30)}</review>')
    print("</product>")
print("</catalogue>")
