/*
 * bump, over a plain source: chunks of any size, one after another, with no header.
 *
 * A chunk is nothing but its bytes, and only a reset releases it.
 */
#ifndef MCXT_BUMP_PLAIN_H
#define MCXT_BUMP_PLAIN_H

#include "context.h"

#define BUMP_LISTS 1

struct bump {
    struct mcxt_context base;
    struct block *lists[BUMP_LISTS];
    uint32_t next; /* the cursor: offsets of a free range in the current block */
    uint32_t end;
};

extern const struct context_methods bump_methods;

/* A chunk from the current block, or NULL.  An `alignment` of 1 asks for the context's own. */
MCXT_FAST void *bump_alloc_fast(struct bump *bump, size_t size, size_t alignment)
{
    MCXT_ASSERT(bump->next <= bump->end && bump->end == bump->base.current->size);
    char *next = (char *)bump->base.current + bump->next;
    size_t gap = -(uintptr_t)next & (alignment - 1);

    /* Compare before rounding, so that no size can wrap.  Size 0 is left to the alloc_current
     * method. */
    if (unlikely(size - 1 >= bump->end - bump->next || gap > bump->end - bump->next - size))
        return NULL;
    bump->next = context_round(&bump->base, bump->next + gap + size);
    return not_null(next + gap);
}

#endif
