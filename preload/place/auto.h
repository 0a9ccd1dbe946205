/*
 * Giving busy call sites arenas of their own, for the calls that no rule places.
 *
 * Everything starts in the common arena.  As that grows, the calls that make it grow are sampled,
 * and a site that is sampled often gets an arena for that size class.  A walk gives up at the first
 * frame that has not been sampled, so rare sites cost little and stay together.
 *
 * Placement matters only to memory that is new, and new memory costs page faults that dwarf a walk.
 * So a thread that makes the heap grow earns a number of walks for that size.  When those have run
 * out, it takes the chunks that it freed last, whatever their sites.
 */
#ifndef MCXT_AUTO_H
#define MCXT_AUTO_H

#include "heap/heap.h"

/* The arena that a site has for a class, if it is busy in that.  `site` may be NULL. */
MCXT_FAST struct arena *auto_busy_arena(const struct site_node *site, unsigned size_class)
{
    struct arena *arena = site ? atomic_load_explicit(&site->arena, memory_order_acquire) : NULL;
    uint64_t busy =
        arena ? atomic_load_explicit(&arena->busy_classes[size_class / 64], memory_order_relaxed)
              : 0;
    return busy >> size_class % 64 & 1 ? arena : NULL;
}

/* The key of the site at `frame`, or 0 if it is a rare one. */
MCXT_FAST uint64_t auto_site_key(struct frame frame)
{
    return site_walk(frame, WALK_FOR_KEY, NULL, NULL).key;
}

/* NULL if any will do.  `site` is the one at `frame`, or NULL if the caller has not looked. */
struct arena *auto_choose_arena(struct thread_cache *cache, size_t usable,
                                const struct site_node *site, struct frame frame);

/*
 * The same choice and a hit in the thread cache, in one step; NULL on a miss.  A thread has a bin
 * under a site's key only if the site is busy, so most calls read neither the node nor the arena.
 */
MCXT_FAST void *auto_take_cached(struct thread_cache *cache, size_t usable, struct frame frame)
{
    int32_t *walks_left = &cache->walks_left[size_group(usable)];
    if (*walks_left <= 0)
        return usable > SMALL_MAX ? cache_take(cache, MIXED_KEY, usable, CHUNK_ALIGNMENT) : NULL;
    uint64_t key = auto_site_key(frame);
    void *chunk = key ? cache_take(cache, key, usable, CHUNK_ALIGNMENT) : NULL;
    if (!chunk && !(key && auto_busy_arena(site_of_key(key), policy_class(POLICY_AUTO, usable))))
        chunk = cache_take(cache, common_arena.key, usable, CHUNK_ALIGNMENT);
    *walks_left -= chunk != NULL;
    return chunk;
}

/* After a call from `frame` has missed the thread cache. */
void auto_note_refill(const struct heap_request *request, struct frame frame);

#endif
