/* A lane is one heap's context for one arena and size class, with the page heap as its source. */
#ifndef MCXT_LANE_H
#define MCXT_LANE_H

#include "heap/arena.h"
#include "heap/heap.h"
#include "pages/address_map.h"

struct lane {
    /* Only the common arena's lanes use these, to divert busy sites: see route.h. */
    struct route *routes;
    struct route *shortcuts;
    uint32_t fuel;
    uint32_t epoch;
    uint32_t sample_at;
    uint32_t sample_carry;
    uint16_t refusals;
    uint8_t detours; /* calls that found no shortcut */

    bool is_ruled; /* common: some rule may match a request of its class */
    uint8_t size_class;
    uint8_t turnovers;

    /* For cohort.c. */
    bool is_spent;       /* its blocks have no resident holes left */
    size_t peak_bytes;   /* held, since the last drop; written under the lock */
    struct lane *stream; /* that serves in its place, or NULL */

    struct span *current; /* of the context's current block */
    struct heap *heap;
    struct arena *arena;
    struct lane *next;
    struct lane *next_hashed;
    struct lane *next_kin;       /* from a common lane, through the site lanes of its class */
    struct shelf *shelf;         /* of a common lane; may be NULL */
    struct mcxt_context context; /* the rest of its type's struct follows */
};

MCXT_FAST struct lane *lane_of(const struct mcxt_context *context)
{
    return CONTAINER_OF(context, struct lane, context);
}

MCXT_FAST struct packed_slab *lane_slab(struct lane *lane)
{
    return (struct packed_slab *)&lane->context;
}

static inline enum policy lane_type(const struct lane *lane)
{
    return policy_type(lane->arena->policy, lane->size_class);
}

static inline struct span *span_of_block(const struct block *block)
{
    enum method_id method = block->context->method;
    bool is_packed = method == METHOD_SLAB || method == METHOD_BUMP;
    return is_packed ? (struct span *)block - 1 : address_map_get(block);
}

/* Counts blocks gained or lost.  Needs the heap's lock. */
void lane_account(struct lane *lane, ptrdiff_t bytes);

/* The heap's owner needs no lock for this.  NULL if there is no such lane yet. */
struct lane *lane_find(const struct heap *heap, const struct arena *arena, unsigned size_class);

/* Finds or makes the lane.  Needs the heap's lock, and to be its owner if it has one. */
struct lane *lane_get(struct heap *heap, struct arena *arena, unsigned size_class);

/* The same, for an owner that does not hold the lock. */
struct lane *lane_get_own(struct heap *heap, struct arena *arena, unsigned size_class);

#endif
