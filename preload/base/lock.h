/*
 * The shim's mutex: four bytes, zero when free, and skipped while the process has one thread.
 *
 * Only a thread that is inside the gate may take one, so a fork never finds one held.  Locks are
 * taken in this order: start_lock, learner_lock, survey_lock, site_lock, parking_lock, a shard's,
 * creation_lock, jemalloc's, the page heap's, the metadata's and the ledger's.  learner_lock and a
 * second shard's are only ever tried.
 */
#ifndef MCXT_LOCK_H
#define MCXT_LOCK_H

#include "assertion.h"
#include "base/gate.h"

enum lock_state {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_CONTENDED
};

struct lock {
    _Atomic uint32_t state;
};

/* Both take a lock that lock_try() could not.  The first gives up once it is time to sleep. */
bool lock_spin(struct lock *lock);
void lock_sleep(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    uint32_t expected = LOCK_FREE;
    return !process_has_threads() ||
           atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void lock_acquire(struct lock *lock)
{
    if (unlikely(!lock_try(lock)) && !lock_spin(lock))
        lock_sleep(lock);
}

static inline void lock_release(struct lock *lock)
{
    if (process_has_threads() &&
        atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) == LOCK_CONTENDED)
        os_wake_one(&lock->state);
}

/*
 * How often a lock has lately been found taken, for those who can split what it guards.  It is kept
 * under that lock.  Finding it taken adds a step, and finding it free takes 1 away.  So the limit
 * is reached only if it is taken more than one time in 16, and not by a short clash.
 */
struct contention {
    uint16_t level;
};

#define CONTENTION_STEP 16
#define CONTENTION_LIMIT 256

MCXT_FAST bool lock_try_counted(struct lock *lock, struct contention *contention)
{
    if (unlikely(!lock_try(lock)))
        return false;
    contention->level -= contention->level > 0;
    return true;
}

/*
 * Takes a lock that was found taken, and returns true if the limit has been reached.  If spinning
 * does not get the lock, its holder is not running, and splitting it would not help.
 */
static inline bool lock_wait_counted(struct lock *lock, struct contention *contention)
{
    if (lock_spin(lock))
        contention->level =
            (uint16_t)min_size(contention->level + CONTENTION_STEP, CONTENTION_LIMIT);
    else
        lock_sleep(lock);
    return contention->level == CONTENTION_LIMIT;
}

#endif
