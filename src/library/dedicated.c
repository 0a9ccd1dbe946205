#include "dedicated.h"

#include "source.h"

_Static_assert(sizeof(struct dedicated_block) % CHUNK_ALIGNMENT == 0, "the chunk follows at once");

static size_t block_size_for(size_t size)
{
    return sizeof(struct dedicated_block) + align_up(size, CHUNK_GRANULE);
}

void *dedicated_alloc(struct mcxt_context *context, size_t size)
{
    size = block_size_for(size);
    struct dedicated_block *block = size <= PTRDIFF_MAX ? source_acquire(context, size) : NULL;
    if (!block)
        return NULL;
    block->base = (struct block){.context = context};
    block->size = size;
    block->word = DEDICATED_WORD;
    block_file_on(&block->base, LIST_FULL);
    context->held_bytes += size;
    return block + 1;
}

void *dedicated_resize(struct block *block, size_t size)
{
    struct mcxt_context *context = block->context;
    MCXT_ASSERT(block_is_dedicated(block));
    size_t old_size = block_bytes(block);
    size = block_size_for(size);
    block_unfile(block);
    struct dedicated_block *moved =
        size <= PTRDIFF_MAX ? source_resize(context, block, old_size, size) : NULL;
    block_file_on(moved ? &moved->base : block, LIST_FULL);
    if (!moved)
        return NULL;
    moved->size = size;
    context->held_bytes += size - old_size;
    return moved + 1;
}

void dedicated_release(struct block *block)
{
    size_t size = block_bytes(block);
    MCXT_ASSERT(block_is_dedicated(block) && block->context->held_bytes >= size);
    /* This catches a second free, as long as the source has not overwritten the header. */
    ((struct dedicated_block *)block)->word |= CHUNK_FREE;
    block_unfile(block);
    block->context->held_bytes -= size;
    source_release(block, size);
}
