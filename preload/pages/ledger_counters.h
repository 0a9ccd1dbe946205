/*
 * The ledger's running totals.  Those that change with every call are kept by each thread that has
 * a cache, so as not to share a cache line.  Those of pages are in the header.
 */
#ifndef MCXT_LEDGER_COUNTERS_H
#define MCXT_LEDGER_COUNTERS_H

#include "pages/ledger.h"

/* For the threads that have none of their own.  It takes atomic additions. */
extern MCXT_HIDDEN struct ledger_counters *shared_counters;

/* Call once, if there is a ledger. */
void counters_start(void);

/* For the calling thread.  NULL if there is no room.  Both need the gate. */
struct ledger_counters *counters_take(void);
void counters_put_back(struct ledger_counters *counters);

/*
 * Counts chunks that the calling thread has taken from their blocks, or given back.  With the
 * mallocs and frees that watch.h counts, that leaves what is in threads' caches, and no bin has to
 * be looked at.  Needs a ledger and the gate.
 */
void counters_add_cached(ptrdiff_t bytes);

/* Needs a ledger. */
void counters_add_faulted(size_t bytes);

/* These two do nothing without a ledger.  The first is for pages that were not resident. */
static inline void counters_note_fault(size_t bytes)
{
    if (unlikely(ledger))
        counters_add_faulted(bytes);
}

static inline void counters_note_return(size_t bytes)
{
    if (unlikely(ledger))
        __atomic_fetch_add(&ledger->returned_bytes, bytes, __ATOMIC_RELAXED);
}

/* Needs a ledger. */
void counters_note_time(void);

/* A child counts from zero, except for what it holds. */
void counters_after_fork(void);

#endif
