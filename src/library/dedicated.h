/* Chunks too large for their context's blocks, each in a block of just its size. */
#ifndef MCXT_DEDICATED_H
#define MCXT_DEDICATED_H

#include "context.h"

struct dedicated_block {
    struct block base;
    size_t size; /* this struct included */
    uint64_t word;
};

#define DEDICATED_WORD word_make(METHOD_DEDICATED, 0, sizeof(struct dedicated_block))

/* NULL if out of memory. */
void *dedicated_alloc(struct mcxt_context *context, size_t size);

/* By realloc().  NULL, with the chunk unchanged, if that fails or the source is not malloc. */
void *dedicated_resize(struct block *block, size_t size);

void dedicated_release(struct block *block);

static inline bool block_is_dedicated(const struct block *block)
{
    return block->size == 0;
}

/* The size of a block, whether it is dedicated or not. */
static inline size_t block_bytes(const struct block *block)
{
    return block_is_dedicated(block) ? ((const struct dedicated_block *)block)->size : block->size;
}

#endif
