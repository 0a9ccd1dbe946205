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

MCXT_FAST bool arena_is_busy_in(const struct arena *arena, unsigned size_class)
{
    return atomic_load_explicit(&arena->busy_classes[size_class / 64], memory_order_relaxed) >>
               size_class % 64 &
           1;
}

/* NULL if any will do.  `site` is the one at `frame`, or NULL if the caller has not looked. */
MCXT_FAST struct arena *auto_choose_arena(struct thread_cache *cache, size_t usable,
                                          const struct site_node *site, struct frame frame)
{
    uint16_t *walks_left = &cache->walks_left[size_group(usable)];
    if (*walks_left == 0)
        return NULL;
    --*walks_left;
    if (!site)
        site = site_walk(frame, false, NULL, NULL);
    struct arena *arena = site ? atomic_load_explicit(&site->arena, memory_order_acquire) : NULL;
    bool is_busy = arena && arena_is_busy_in(arena, policy_class(common_arena.policy, usable));
    return is_busy ? arena : &common_arena;
}

/* After a call from `frame` has made the heap grow. */
void auto_note_growth(const struct heap_request *request, struct frame frame);

#endif
