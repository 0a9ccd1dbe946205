/*
 * generation: chunks of any size, laid down in order of birth.
 *
 * Invariant: no address below a block's top is handed out again until all of the block is
 * free.  So chunks that were born together stay together, with nothing younger among them,
 * and if they also die together they leave whole pages empty.  The price is that the space
 * between survivors is not reused.
 */
#ifndef MCXT_GENERATION_H
#define MCXT_GENERATION_H

#include "context.h"

#ifndef MCXT_PAGED
#include "blocks_plain.h"
#endif

#define GENERATION_LISTS (1 + EMPTY_LISTS)

struct generation {
    struct mcxt_context base;
    struct block *lists[GENERATION_LISTS];
};

struct generation_block {
    struct block base;
    uint32_t top; /* the offset that the next chunk will have */

    /*
     * A plain block counts this instead of `live`: the first offset plus the bytes freed, so it is
     * `top` when they all are.  Then an allocation never waits for a free to update a count.
     */
    uint32_t freed;
};

#define GENERATION_FIRST_OFFSET                                                                    \
    ((uint32_t)align_up(sizeof(struct generation_block) + CHUNK_HEADER, CHUNK_ALIGNMENT))

extern const struct context_methods generation_methods;

MCXT_FAST void generation_set_header(struct generation_block *block, uint32_t offset, uint32_t size,
                                     unsigned flags)
{
    chunk_set_word((char *)block + offset, word_make(METHOD_GENERATION | flags, size, offset));
}

/* Only a paged source parks a freed chunk, and so needs room in it. */
MCXT_FAST uint32_t generation_chunk_size(const struct mcxt_context *context, size_t size)
{
    return SOURCE_IS_PAGED ? chunk_size_for(size) : context_round(context, size + CHUNK_HEADER);
}

/*
 * The alloc_current method, given a current block.  A plain one has no alignment but its own, 1
 * here.
 */
MCXT_FAST void *generation_take(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct generation_block *block = (struct generation_block *)context->current;
    uint32_t live = SOURCE_IS_PAGED ? block_live(&block->base) : 0,
             needed = generation_chunk_size(context, size);
    uint32_t top = !SOURCE_IS_PAGED || live ? block->top : GENERATION_FIRST_OFFSET;
    uint32_t gap = (uint32_t)(-((uintptr_t)block + top) & (alignment - 1));
    if (unlikely(top + gap + needed > block->base.size))
        return NULL;
    if (unlikely(gap))
        generation_set_header(block, top, gap, CHUNK_FREE);
    generation_set_header(block, top + gap, needed, 0);
    block->top = top + gap + needed;
    if (SOURCE_IS_PAGED)
        block_set_live(&block->base, live + needed);
    return (char *)block + top + gap;
}

#ifndef MCXT_PAGED
/* The free method.  A block that this empties starts again from its first offset. */
MCXT_FAST void generation_free(struct block *base, void *chunk, uint64_t word)
{
    struct generation_block *block = (struct generation_block *)base;
    chunk_set_word(chunk, word | CHUNK_FREE);
    block->freed += word_value(word);
    MCXT_ASSERT(block->freed <= block->top);
    if (likely(block->freed != block->top))
        return;
    block->freed = block->top = GENERATION_FIRST_OFFSET;
    if (unlikely(!block_is_current(base)))
        blocks_cache_empty(base);
}
#endif

#endif
