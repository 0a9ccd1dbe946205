/*
 * Lets one thread empty the caches of others that are asleep.  It is on only with MCXT_BACKGROUND,
 * because it turns the inline paths off and costs each call an atomic exchange.
 *
 * Between calls a thread's cache is parked, and `own_cache` is `no_cache`.  Whoever claims it first
 * has it.  A thread that finds its own claimed makes that one call without a cache.
 */
#ifndef MCXT_PARKING_H
#define MCXT_PARKING_H

#include "heap/thread_cache.h"

/* Before the first allocation.  The function is run, outside the gate, as the last cache goes. */
void parking_turn_on(void (*after_last_cache)(void));

/* The calling thread's cache, parked or not; NULL if it has none, or if parking is off. */
extern THREAD_LOCAL struct thread_cache *parked_cache;

/* True if the caller must call parking_park() when it is done. */
MCXT_FAST bool parking_claim(void)
{
    struct thread_cache *cache = parked_cache;
    if (!cache || atomic_exchange(&cache->is_claimed, true))
        return false;
    cache->quiet_rounds = 0;
    own_cache = cache;
    return true;
}

MCXT_FAST void parking_park(void)
{
    own_cache = &no_cache;
    atomic_store_explicit(&parked_cache->is_claimed, false, memory_order_release);
}

size_t parking_cache_count(void);

/* For an exiting thread, outside the gate.  A cache that it could not remove stops counting. */
void parking_after_exit(void);

/* In the child. */
void parking_after_fork(void);

/* The rest need the gate. */

/* Parks the calling thread's new cache.  False if parking is off. */
bool parking_add(struct thread_cache *cache);

/* Leaves the calling thread's cache in `own_cache` for good. */
void parking_remove(void);

/* Empties the caches that have not been used for some rounds.  True if all are empty now. */
bool parking_empty_quiet_caches(unsigned rounds);

#endif
