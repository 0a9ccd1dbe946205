#include "heap/budget.h"

/* With the cache's own records, this is the most that each of many sleeping threads keeps. */
#define BASE_BUDGET (24 * KIB)

/* Divided among the threads that have outgrown the base, each of which gets at most half. */
#define SHARED_BUDGET (4 * MIB)

/* Halving every bin costs a miss for each KiB of them, so it waits for eight times as many. */
#define BUDGET_PER_DENIAL 128

static _Atomic unsigned sharing_threads;

size_t budget_of(const struct thread_cache *cache)
{
    unsigned sharers = atomic_load_explicit(&sharing_threads, memory_order_relaxed);
    return BASE_BUDGET +
           (unsigned)SHARED_BUDGET / (unsigned)max_size(sharers + !cache->has_share, 2);
}

/* A share is given up only well below the base, so that the shared count seldom changes. */
void budget_set_cost(struct thread_cache *cache, size_t cost)
{
    bool has_share = cost > (cache->has_share ? BASE_BUDGET / 2 : BASE_BUDGET);
    if (has_share != cache->has_share)
        atomic_fetch_add_explicit(&sharing_threads, has_share ? 1 : -1U, memory_order_relaxed);
    cache->has_share = has_share;
    cache->cost = cost;
}

bool budget_allows(struct thread_cache *cache, size_t cost, bool is_for_start)
{
    size_t total = cache->cost + cost;
    bool is_within = total <= BASE_BUDGET / 2 || total <= budget_of(cache) / 4 * (3 + is_for_start);
    cache->denials += !is_within;
    return is_within;
}

enum budget_state budget_state(const struct thread_cache *cache)
{
    if (cache->cost <= BASE_BUDGET / 2)
        return BUDGET_KEPT;
    size_t budget = budget_of(cache);
    if (cache->cost > budget / 4 * 5)
        return BUDGET_FAR_OVER;
    return cache->denials < budget / BUDGET_PER_DENIAL ? BUDGET_KEPT : BUDGET_SHORT;
}

void budget_after_fork(const struct thread_cache *cache)
{
    sharing_threads = cache->has_share;
}
