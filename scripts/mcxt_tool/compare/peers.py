"""The allocators that --with knows by name, and how people set them up to save memory."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    libraries: tuple[str, ...]  # for the loader to look for, in this order
    debian_package: str


@dataclass(frozen=True)
class Tuning:
    allocator: str  # GLIBC, or one of PEERS
    variables: dict[str, str]


PEERS = {
    "jemalloc": Peer(("libjemalloc.so.2", "libjemalloc.so"), "libjemalloc2"),
    "mimalloc": Peer(("libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so"), "libmimalloc-dev"),
    "tcmalloc": Peer(
        ("libtcmalloc_minimal.so.4", "libtcmalloc.so.4", "libtcmalloc.so"), "libtcmalloc-minimal4"
    ),
}
GLIBC = "glibc"
ALL_TUNED = "tuned"
TUNINGS = {
    # To set the threshold, even to its default, keeps glibc from raising it as the program runs.
    "glibc-tuned": Tuning(GLIBC, {"MALLOC_ARENA_MAX": "2", "MALLOC_TRIM_THRESHOLD_": "131072"}),
    "jemalloc-tuned": Tuning(
        "jemalloc", {"MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0,narenas:1"}
    ),
    # mimalloc 2.0 knows the delay by the second name.
    "mimalloc-tuned": Tuning(
        "mimalloc",
        {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_DECOMMIT_DELAY": "0", "MIMALLOC_ALLOW_THP": "0"},
    ),
    "tcmalloc-tuned": Tuning("tcmalloc", {"TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}),
}
