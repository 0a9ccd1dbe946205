#include "blocks_plain.h"

/* Empty blocks are cached up to this total.  One is always cached, however large it is. */
#define MAX_CACHED_BYTES (128 * KIB)

/* More than any type needs for a block's header, a chunk's header and the smallest hole. */
#define BLOCK_OVERHEAD 96

/* Formats a cached block that has room for `size` bytes, and leaves it on the list; or NULL. */
static struct block *reuse_cached(mcxt_context *context, size_t size)
{
    const struct context_methods *methods = context_methods(context);
    struct block *newest = context_lists(context)[empty_list(context)], *block = newest;
    while (block && !methods->has_fixed_size && block->size < size + BLOCK_OVERHEAD)
        block = block->next;
    if (!block)
        return NULL;
    for (struct block *newer = newest; newer != block; newer = newer->next) {
        MCXT_ASSERT(newer->live >= newer->size + block->size);
        newer->live -= block->size;
    }
    methods->format(block);
    return block;
}

/* Releases the cached blocks, except the keeper.  True if that released any. */
static bool release_cached(mcxt_context *context)
{
    size_t held = context->held_bytes;
    struct block **cached = &context_lists(context)[empty_list(context)];
    for (struct block *block = *cached, *next; block; block = next) {
        next = block->next;
        if (block != keeper_of(context))
            block_release(block);
    }
    MCXT_ASSERT(!*cached || (*cached == keeper_of(context) && !(*cached)->next));
    if (*cached)
        (*cached)->live = (*cached)->size;
    return context->held_bytes < held;
}

bool blocks_grow(mcxt_context *context, size_t size)
{
    const struct context_methods *methods = context_methods(context);
    bool can_free = context_can_free(context);
    struct block *block = can_free ? reuse_cached(context, size) : NULL;
    if (!block)
        block = methods->new_block(context, size, context_alignment(context));
    if (!block && can_free && release_cached(context))
        block = methods->new_block(context, size, context_alignment(context));
    if (!block)
        return false;
    struct block *previous = context_switch_block(context, block);
    if (previous && can_free && methods->is_empty(previous))
        blocks_cache_empty(previous);
    return true;
}

void *blocks_alloc(mcxt_context *context, size_t size)
{
    MCXT_ASSERT(size <= context->chunk_limit);
    const struct context_methods *methods = context_methods(context);
    size_t alignment = context_alignment(context);
    void *chunk = methods->alloc_current(context, size, alignment);
    if (chunk)
        return chunk;
    struct block *block = methods->find_block(context, size, alignment);
    if (block)
        context_switch_block(context, block);
    else if (!blocks_grow(context, size))
        return NULL;
    chunk = methods->alloc_current(context, size, alignment);
    MCXT_ASSERT(chunk);
    return chunk;
}

void blocks_cache_empty(struct block *block)
{
    MCXT_ASSERT(!block_is_current(block));
    MCXT_ASSERT(context_methods(block->context)->is_empty(block));
    unsigned list = empty_list(block->context);
    const struct block *newest = context_lists(block->context)[list];
    size_t total = block->size + (newest ? (size_t)newest->live : 0);
    if (newest && total > MAX_CACHED_BYTES && block != keeper_of(block->context)) {
        block_release(block);
        return;
    }
    block->live = (uint32_t)total;
    block_file_on(block, list);
}

static bool is_cached(const struct block *block)
{
    const struct block *cached = context_lists(block->context)[empty_list(block->context)];
    while (cached && cached != block)
        cached = cached->next;
    return cached != NULL;
}

void blocks_trim(mcxt_context *context)
{
    if (!context_can_free(context))
        return;
    const struct context_methods *methods = context_methods(context);
    struct block *keeper = keeper_of(context), *current = context->current;
    if (current && current != keeper && methods->is_empty(current)) {
        /* The fast paths of a type with a keeper rely on there being a current block. */
        if (keeper && is_cached(keeper))
            methods->format(keeper);
        block_release(context_switch_block(context, keeper));
    }
    release_cached(context);
}
