/*
 * A thread is inside the private jemalloc only while it holds one of a few seats.
 *
 * Caches belong to seats, so they do not multiply with threads, and any thread can empty
 * them all.  With MCXT_JEMALLOC_SEATED so does what jemalloc takes for a thread's state, and
 * the shim needs no static TLS for it.
 *
 * A thread may take its own seat again.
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
    bool was_abandoned; /* by a thread that a fork left behind */
};

/* Waits only if all are taken, or if there is no memory to furnish a new one. */
struct seat *seat_take(void);
void seat_leave(struct seat *seat);

/* Calls visit() from each seat that has been used, one after another. */
void seat_visit_all(void (*visit)(struct seat *));

size_t seat_total_live_bytes(void);

/* The second is for the child alone. */
void seat_before_fork(void);
void seat_after_fork(void);

#endif
