/*
 * A thread is inside the private jemalloc only while it holds one of a few seats.
 *
 * Whoever holds them all therefore knows that jemalloc holds none of its own locks, which is
 * all that fork() needs, even of a jemalloc that is only just starting.
 *
 * Caches belong to seats too, so they do not multiply with threads, and any thread can empty
 * them all.  With MCXT_JEMALLOC_SEATED so does what jemalloc takes for a thread's state, and
 * the shim needs no static TLS for it.
 *
 * A seat is the innermost of the shim's locks, and a thread may take its own again.
 */
#ifndef MCXT_JEMALLOC_SEAT_H
#define MCXT_JEMALLOC_SEAT_H

#include <pthread.h>
#include <stdatomic.h>

#include "compiler.h"

struct seat {
    _Alignas(64) pthread_mutex_t lock;
    char *state;              /* jemalloc's; NULL until the seat is first taken */
    atomic_size_t live_bytes; /* wraps if chunks from other seats are freed here */
    size_t surplus_bytes;     /* freed here, and neither asked for again nor purged */
    unsigned uncached_calls;
    unsigned cache; /* jemalloc's number for the seat's cache of small chunks */
    bool has_cache;
};

/* Waits only if all are taken, or if there is no memory to furnish a new one. */
struct seat *seat_take(void);
void seat_leave(struct seat *seat);

/* Calls visit() from each seat that has been used, one after another. */
void seat_visit_all(void (*visit)(struct seat *));

size_t seat_total_live_bytes(void);

/* In between, the calling thread alone can use jemalloc, as other fork handlers may. */
void seat_before_fork(void);
void seat_after_fork(bool in_child);

#endif
