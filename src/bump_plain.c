#include "bump_plain.h"

/* At least, in a plain block. */
#define CHUNKS_PER_BLOCK 4

_Static_assert(offsetof(struct bump, lists) == sizeof(struct mcxt_context), "lists come first");

static void *bump_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct bump *bump = (struct bump *)context;
    if (unlikely(!context->current))
        return NULL;
    context->current->live = bump->next; /* in case it is about to be retired */
    return bump_take_plain(bump, max_size(size, 1), alignment);
}

static void bump_format(struct block *block)
{
    block->live = context_round(block->context, BUMP_PLAIN_HEADER);
}

static void bump_walk(const struct block *block, struct walk *walk)
{
    const struct bump *bump = (const struct bump *)block->context;
    uint32_t offset = context_round(&bump->base, BUMP_PLAIN_HEADER);
    uint32_t end = block_is_current(block) ? bump->next : block->live;
    if (end < offset || end > block->size)
        return walk->complain(walk, "a block header was overwritten", block);
    walk->free_bytes += block->size - end;
    walk->live_chunks += !walk->visit && offset < end;
    for (; walk->visit && offset < end; walk->live_chunks++) {
        size_t size = walk->visit(walk, (char *)block + offset);
        if (size == 0 || size > end - offset)
            return;
        offset += context_round(&bump->base, size);
    }
}

static struct block *bump_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    size_t rounded = max_size(align_up(size, CHUNK_ALIGNMENT), (size_t)2 * CHUNK_ALIGNMENT);
    size_t needed = sizeof(struct block) + alignment + rounded;
    struct block *block = block_acquire_next(context, needed, CHUNKS_PER_BLOCK);
    if (block)
        bump_format(block);
    return block;
}

static void bump_open_current(struct mcxt_context *context)
{
    struct bump *bump = (struct bump *)context;
    struct block *block = context->current;
    bump->next = bump->end = 0;
    if (block) {
        bump->next = block->live;
        bump->end = block->size;
    }
}

const struct context_methods bump_methods = {
    .list_count = BUMP_LISTS,
    .carve = bump_carve,
    .format = bump_format,
    .walk = bump_walk,
    .find_block = context_never_reuse,
    .new_block = bump_new_block,
    .open_current = bump_open_current,
    .choose_list = block_always_full,
};
