#include "raw.h"

#include <string.h>

#include "blocks_plain.h"
#include "source.h"

void raw_trim(mcxt_context *context)
{
    if (context_methods(context)->flush)
        context_methods(context)->flush(context);
    blocks_trim(context);
}

/* If a limit or the source refuses, releasing what the context has cached may make enough room. */
void *raw_alloc_dedicated(mcxt_context *context, size_t size)
{
    MCXT_ASSERT(!context_methods(context)->has_fixed_size);
    void *chunk = dedicated_alloc(context, size);
    if (chunk)
        return chunk;
    size_t held = context->held_bytes;
    raw_trim(context);
    return context->held_bytes < held ? dedicated_alloc(context, size) : NULL;
}

void *raw_resize(void *chunk, size_t size)
{
    uint64_t word = chunk_word(chunk);
    struct block *block = chunk_block(chunk, word);
    if (word == DEDICATED_WORD)
        return size > block->context->chunk_limit ? dedicated_resize(block, size) : NULL;
    if (methods_of(word)->resize)
        return methods_of(word)->resize(block, word, size) ? chunk : NULL;
    return size <= raw_usable_size(block, word) ? chunk : NULL;
}

static void release_unless_keeper(struct block *block, void *keeper)
{
    if (block_is_dedicated(block))
        dedicated_release(block);
    else if (block != keeper)
        block_release(block);
}

void raw_reset(mcxt_context *context)
{
    const struct context_methods *methods = context_methods(context);
    struct block *keeper = keeper_of(context), *current = context->current;
    context->current = NULL;
    context_visit_blocks(context, release_unless_keeper, keeper);
    if (current)
        release_unless_keeper(current, keeper);
    MCXT_ASSERT(context->held_bytes == context_allocation_size(context));
    memset(context + 1, 0, methods->context_size - sizeof *context);
    if (methods->init)
        methods->init(context);
    if (!keeper)
        return;
    size_t header = methods->block_header_size;
    clobber_freed((char *)keeper + header, keeper->size - header);
    if (header == sizeof *keeper)
        keeper->link = NULL;
    methods->format(keeper);
    context_switch_block(context, keeper);
}
