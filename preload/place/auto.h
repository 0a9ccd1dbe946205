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
#include "learn/learner.h"

/* Whether a call needs its site looked up.  If not, any chunk of its size will do. */
MCXT_FAST bool auto_keeps_apart(const struct thread_cache *cache, size_t usable)
{
    return cache->walks_left[size_group(usable)] > 0;
}

/* If it does.  `site` is NULL for one that the tree lacks. */
MCXT_FAST struct arena *auto_choose_arena(struct thread_cache *cache, size_t usable,
                                          size_t alignment, const struct site_node *site)
{
    unsigned size_class = policy_class(common_arena.policy, usable);
    cache->walks_left[size_group(usable)]--;
    if (unlikely(lesson_has(site, usable)) && alignment == CHUNK_ALIGNMENT && cohort_arena)
        return cohort_arena;
    struct arena *arena = site ? atomic_load_explicit(&site->arena, memory_order_acquire) : NULL;
    uint64_t busy =
        arena ? atomic_load_explicit(&arena->busy_classes[size_class / 64], memory_order_relaxed)
              : 0;
    return busy >> size_class % 64 & 1 ? arena : &common_arena;
}

/* After a call from `frame` has missed the thread cache. */
void auto_note_refill(const struct heap_request *request, const struct frame *frame);

/* After any call, while learner_wants_births(). */
void auto_note_birth(void *chunk, struct frame frame);

#endif
