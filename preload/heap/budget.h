/*
 * Nobody can take chunks out of a sleeping thread's cache, so caches have to be small unless their
 * threads are few.  A thread's budget is a small base, and a share of one pool for the process.
 */
#ifndef MCXT_BUDGET_H
#define MCXT_BUDGET_H

#include "heap/thread_cache.h"

size_t budget_of(const struct thread_cache *cache);
void budget_set_cost(struct thread_cache *cache, size_t cost);

/*
 * Whether the cache may grow by `cost`.  The last quarter of the budget is kept for bins that are
 * just starting: one with no room cannot keep the rest of a cache line from other threads.
 */
bool budget_allows(struct thread_cache *cache, size_t cost, bool is_for_start);

enum budget_state {
    BUDGET_KEPT,
    BUDGET_SHORT,   /* growth keeps being denied, so other bins should make way */
    BUDGET_FAR_OVER /* since the budget has shrunk, as other threads got busy */
};

enum budget_state budget_state(const struct thread_cache *cache);

/* In a forked child, whose only thread has `cache`. */
void budget_after_fork(const struct thread_cache *cache);

#endif
