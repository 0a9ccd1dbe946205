"""A crawler's threads inflate and parse HTML pages and XML feeds, and cache the trees.

The survivors are random whole trees of 10 to 100 KiB, which are evicted after the next crawl. A log
of the latest fetches and a count of the links to each host stay.
"""

import os
import random
import sys
import threading
import zlib
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

from lxml import etree

SEED, PERCENT = int(os.environ["INPUT_SEED"]), int(os.environ["INPUT_PERCENT"])
r = random.Random(32 + SEED)
WORDS = ["".join(r.choices("abcdefghijklmnop", k=r.randint(3, 10))) for _ in range(2000)]
TEXT = " ".join(r.choices(WORDS, k=20_000))
DOCUMENTS = 2200 * PERCENT // 100
STAYING = DOCUMENTS * 6 // 100


def text(median):
    start = r.randrange(len(TEXT) // 2)
    return TEXT[start : start + min(2 + int(median * r.lognormvariate(0, 1)), 12_000)]


def link():
    return f"https://{r.choice(WORDS)}.example/{text(20).replace(' ', '-')}"


def section():
    paragraphs = "".join(
        f'<p>{text(150)}<a href="{link()}">{text(12)}</a> &amp; {text(60)}</p>'
        for _ in range(r.randint(1, 3))
    )
    return f'<div class="{r.choice(WORDS)}"><h2>{text(25)}</h2>{paragraphs}</div>\n'


def page():
    body = "".join(section() for _ in range(r.randint(4, 26)))
    head = f"<title>{text(40)}</title><script>{text(800)}</script>"
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>"


def entry():
    return (
        f'<entry><id>{r.getrandbits(64)}</id><title>{text(40)}</title><link href="{link()}"/>'
        f"<author><name>{text(12)}</name></author><content>{text(500)}</content></entry>\n"
    )


def feed():
    entries = "".join(entry() for _ in range(r.randint(5, 32)))
    return f'<?xml version="1.0"?><feed><title>{text(40)}</title>{entries}</feed>'


# Stands in for the network.
WIRE = [zlib.compress(r.choice([page, page, feed])().encode()) for _ in range(300)]
own = threading.local()
cache = {}
log = deque(maxlen=2000)
links_to = Counter()


def start_worker():
    """Threads that shared a parser would take turns."""
    own.html, own.xml = etree.HTMLParser(), etree.XMLParser()
    own.links = etree.XPath("//@href", smart_strings=False)


def parse(compressed):
    source = zlib.decompress(compressed)
    tree = etree.fromstring(source, own.xml if source.startswith(b"<?xml") else own.html)
    return tree, tree.findtext(".//title"), [url.split("/")[2] for url in own.links(tree)]


def render(tree):
    return zlib.crc32(etree.tostring(tree))


def fetch(count):
    urls = [f"{link()}?{r.getrandbits(64):x}" for _ in range(count)]
    parsed = workers.map(parse, r.choices(WIRE, k=count))
    for url, (tree, title, hosts) in zip(urls, parsed, strict=True):
        cache[url] = tree
        links_to.update(hosts)
        log.append(f"{url} {len(hosts)} {title}")
    return urls


def read(urls):
    return sum(workers.map(render, [cache[url] for url in urls]))


def evict(urls):
    for url in urls:
        del cache[url]


def crawl():
    earlier, urls = list(cache), fetch(DOCUMENTS)
    crc = read(r.sample(urls, DOCUMENTS // 4))
    staying = set(r.sample(urls, STAYING))
    evict(earlier + [url for url in urls if url not in staying])
    return crc


def tick():
    urls = fetch(3)
    crc = read(urls + r.sample(list(cache), 3))
    evict(urls)
    return crc


with ThreadPoolExecutor(6, initializer=start_worker) as workers:
    for request in sys.stdin:
        crc = {"usual": crawl, "tick": tick}[request.strip()]()
        print(crc, len(cache), len(links_to), len(log[-1]), flush=True)
