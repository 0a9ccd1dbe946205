/* Chunks too large for their context's blocks, each in a block of just its size. */
#ifndef MCXT_DEDICATED_H
#define MCXT_DEDICATED_H

#include "context.h"

void *dedicated_alloc(struct mcxt_context *context, size_t size);
size_t dedicated_usable_size(const struct block *block);
void dedicated_release(struct block *block);

static inline bool block_is_dedicated(const struct block *block)
{
    return block->size == 0;
}

#endif
