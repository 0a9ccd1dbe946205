/*
 * A thread is inside the private jemalloc only while it holds one of a few shards.
 *
 * Caches belong to shards, so they do not multiply with threads, and any thread can empty
 * them all.  With MCXT_JEMALLOC_TLS_MOVED so does what jemalloc takes for a thread's state, and
 * the shim needs no static TLS for it.
 *
 * A thread may lock its own shard again.
 */
#ifndef MCXT_JEMALLOC_SHARD_H
#define MCXT_JEMALLOC_SHARD_H

#include <pthread.h>
#include <stdatomic.h>

#include "compiler.h"

struct jemalloc_shard {
    _Alignas(64) pthread_mutex_t lock;
    char *state;              /* jemalloc's; NULL until the shard is first taken */
    atomic_size_t live_bytes; /* wraps if chunks from other shards are freed here */
    size_t surplus_bytes;     /* freed here, and neither asked for again nor purged */
    unsigned uncached_calls;
    unsigned cache; /* jemalloc's number for the shard's cache of small chunks */
    bool has_cache;
    bool was_abandoned; /* by a thread that a fork left behind */
};

/* Waits only if all are taken, or if there is no memory for a new one. */
struct jemalloc_shard *jemalloc_shard_lock(void);
void jemalloc_shard_unlock(struct jemalloc_shard *shard);

/* Locks each shard that has been used in turn, and calls visit(). */
void jemalloc_shards_visit_all(void (*visit)(struct jemalloc_shard *));

size_t jemalloc_shards_total_live_bytes(void);

/* The second is for the child alone. */
void jemalloc_shards_before_fork(void);
void jemalloc_shards_after_fork(void);

#endif
