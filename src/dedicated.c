#include "dedicated.h"

struct dedicated_block {
    struct block base;
    size_t size; /* this struct included */
    uint64_t word;
};

_Static_assert(sizeof(struct dedicated_block) % CHUNK_ALIGNMENT == 0, "the chunk follows at once");

void *dedicated_alloc(struct mcxt_context *context, size_t size)
{
    if (size > PTRDIFF_MAX - sizeof(struct dedicated_block))
        return NULL;
    size += sizeof(struct dedicated_block);
    struct dedicated_block *block = context->source->acquire(context, size);
    if (!block)
        return NULL;
    *block = (struct dedicated_block){
        .base.context = context,
        .size = size,
        .word = word_make(METHOD_DEDICATED, 0, sizeof *block),
    };
    block_file_on(&block->base, LIST_FULL);
    context->held_bytes += size;
    return block + 1;
}

size_t dedicated_usable_size(const struct block *block)
{
    return ((const struct dedicated_block *)block)->size - sizeof(struct dedicated_block);
}

void dedicated_release(struct block *block)
{
    size_t size = ((struct dedicated_block *)block)->size;
    block_unfile(block);
    block->context->held_bytes -= size;
    block->context->source->release(block, size);
}
