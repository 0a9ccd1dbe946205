/* Giving chunks back to their blocks.  Needs the gate, and no lock. */
#ifndef MCXT_FLUSH_H
#define MCXT_FLUSH_H

#include "batch.h"
#include "pages/span.h"

/* Slots of a bin that are next to each other, and whose chunks are in one block. */
struct run {
    struct span *span;
    const uintptr_t *slots;
    unsigned count;
};

/* Divides up to BATCH_MAX slots into runs, and returns how many those are. */
unsigned flush_find_runs(const uintptr_t *slots, unsigned count, struct run runs[BATCH_MAX]);

/*
 * Frees chunks that have the freed mark, locking each shard once, and leaves `runs` in disorder.
 * Returns the bytes of pages that it has found to be empty.
 */
size_t flush_runs(struct run *runs, unsigned count);
size_t flush_chunk(void *chunk);

/* Resizes a live chunk where it is, if its type has a way to and there is room. */
bool flush_resize(struct span *span, void *chunk, size_t size);

#endif
