#include "heap/parking.h"

#include "heap/bin.h"

#define EMPTIED UINT8_MAX

/* Emptying a cache takes microseconds, unless the thread that does it is not running. */
#define CLAIM_RETRY_US 100
#define CLAIM_RETRIES 20000

THREAD_LOCAL struct thread_cache *parked_cache;

static void (*after_last)(void);
static struct lock parking_lock;
static struct ring caches;
static _Atomic size_t cache_count;

void parking_turn_on(void (*after_last_cache)(void))
{
    after_last = after_last_cache;
}

size_t parking_cache_count(void)
{
    return atomic_load_explicit(&cache_count, memory_order_relaxed);
}

bool parking_add(struct thread_cache *cache)
{
    if (!after_last)
        return false;
    lock_acquire(&parking_lock);
    ring_append(&caches, &cache->parking_link);
    cache_count++;
    lock_release(&parking_lock);
    parked_cache = cache;
    return true;
}

/* If the claim cannot be had, the cache stays in the list and is never freed. */
static void forget_own_cache(void)
{
    parked_cache = NULL;
    cache_count--;
}

void parking_remove(void)
{
    struct thread_cache *cache = parked_cache;
    if (!cache)
        return;
    uint32_t never_woken = 0;
    for (int tries = 0; own_cache != cache && !parking_claim() && tries < CLAIM_RETRIES; tries++)
        os_wait_at_most(&never_woken, 0, CLAIM_RETRY_US);
    lock_acquire(&parking_lock);
    if (own_cache == cache)
        ring_remove(&cache->parking_link);
    forget_own_cache();
    lock_release(&parking_lock);
}

void parking_after_exit(void)
{
    if (parked_cache)
        forget_own_cache();
    if (after_last && cache_count == 0)
        after_last();
}

void parking_after_fork(void)
{
    caches = (struct ring){0};
    cache_count = parked_cache != NULL;
    if (parked_cache)
        ring_append(&caches, &parked_cache->parking_link);
}

/* Drops the lock.  The claim keeps the cache in the list meanwhile. */
static bool empty_if_quiet(struct thread_cache *cache, unsigned rounds)
{
    if (atomic_exchange(&cache->is_claimed, true))
        return false;
    if (cache->quiet_rounds != EMPTIED && ++cache->quiet_rounds > rounds) {
        lock_release(&parking_lock);
        cache_empty(cache);
        lock_acquire(&parking_lock);
        cache->quiet_rounds = EMPTIED;
    }
    bool is_empty = cache->quiet_rounds == EMPTIED;
    atomic_store_explicit(&cache->is_claimed, false, memory_order_release);
    return is_empty;
}

bool parking_empty_quiet_caches(unsigned rounds)
{
    bool all_are_empty = true;
    lock_acquire(&parking_lock);
    for (struct ring *link = ring_newest(&caches); link; link = ring_older(&caches, link))
        all_are_empty &=
            empty_if_quiet(CONTAINER_OF(link, struct thread_cache, parking_link), rounds);
    lock_release(&parking_lock);
    return all_are_empty;
}
