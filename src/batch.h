/* Several chunks of one size, taken from a paged context in one step, for a thread's cache. */
#ifndef MCXT_BATCH_H
#define MCXT_BATCH_H

#include "context.h"

#define BATCH_MAX 64

/* Chunks of a slab line up with cache lines again after this many at most. */
#define BATCH_LINE_CHUNKS (CACHE_LINE / CHUNK_ALIGNMENT)

/*
 * Two threads that write to one cache line slow each other down, so a batch keeps its lines to
 * itself where it can.  A slab ends the batch at the end of a line, for which it may go on from
 * `wanted` to `most`.  The other types start on a new line if `follows_another_thread`.
 */
struct batch {
    size_t size;
    size_t most_size; /* if not 0, a bump gives one chunk of about this, and sets `size` */
    size_t alignment;
    uint32_t avoided_pages; /* a bit for each of the current block's that a bump is to pass over */
    unsigned wanted;
    unsigned most;
    unsigned count;
    bool follows_another_thread;
    void *chunks[BATCH_MAX];
};

/* The fill_batch method of a type that allocates one chunk at a time. */
MCXT_FAST void batch_fill_one_by_one(struct mcxt_context *context, struct batch *batch,
                                     void *(*alloc_current)(struct mcxt_context *, size_t, size_t),
                                     bool should_start_line)
{
    void *chunk = NULL;
    if (should_start_line)
        chunk = alloc_current(context, batch->size, max_size(batch->alignment, CACHE_LINE));
    if (chunk)
        batch->chunks[batch->count++] = chunk;
    while (batch->count < batch->wanted &&
           (chunk = alloc_current(context, batch->size, batch->alignment)))
        batch->chunks[batch->count++] = chunk;
}

#endif
