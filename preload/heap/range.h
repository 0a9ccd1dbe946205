/*
 * A thread's range is a hole in a bump's block that it has taken whole, as one cached chunk.  It
 * cuts chunks of any size from the front with no lock, so they lie in the order of their birth
 * whatever other threads do.
 */
#ifndef MCXT_RANGE_H
#define MCXT_RANGE_H

#include "bump_packed.h"
#include "heap/freed_mark.h"
#include "heap/shard.h"

/* For the first arenas that a thread uses.  It takes any other's chunks in batches. */
#define THREAD_RANGES 4

struct stretch {
    char *next, *end; /* equal if it is used up */
    char *data;       /* of the block */
    uint64_t *marks;
};

struct range {
    struct stretch current;
    struct stretch leftover; /* of the one before: filling these saves 3% where holes are short */
    struct shard *shard;     /* that it came from; NULL if no arena has had this range yet */
};

/* The cohort's, and those that rules have named: the others are too many. */
MCXT_FAST bool arena_has_ranges(const struct arena *arena)
{
    return arena && unlikely(arena->policy == POLICY_BUMP) && arena != &common_arena && arena->name;
}

/* The arena's range, or else one that is unused, or NULL. */
MCXT_FAST struct range *range_find(struct range ranges[THREAD_RANGES], const struct arena *arena)
{
    for (struct range *range = ranges; range < ranges + THREAD_RANGES; range++)
        if (!range->shard || range->shard->arena == arena)
            return range;
    return NULL;
}

MCXT_FAST size_t stretch_size(const struct stretch *stretch)
{
    return (size_t)(stretch->end - stretch->next);
}

/* For a multiple of BUMP_GRANULE, from BUMP_MIN_PACKED.  NULL if too little is left. */
MCXT_FAST void *range_cut(struct range *range, size_t size)
{
    struct stretch *from =
        unlikely(size <= stretch_size(&range->leftover)) ? &range->leftover : &range->current;
    char *chunk = from->next;
    if (unlikely(stretch_size(from) < size))
        return NULL;
    if (likely(stretch_size(from) - size >= BUMP_MIN_PACKED)) {
        from->next = chunk + size;
        bump_split(from->marks, (size_t)(chunk + size - from->data));
        set_freed_mark(chunk + size);
    } else {
        from->next = from->end;
    }
    return clear_freed_mark(chunk);
}

/* Needs the leftover to be used up. */
static inline void range_renew(struct range *range, char *chunk, size_t size, struct shard *shard)
{
    const struct span *span = address_map_get(chunk);
    uint64_t *marks = ((struct packed_bump_block *)span_block(span))->marks;
    *range = (struct range){{chunk, chunk + size, span->start, marks}, range->current, shard};
}

#endif
