#include "bump_plain.h"

#include "blocks_plain.h"

/*
 * A block never leaves its list before a reset, so it does without the `link` of struct block.
 * Once it is no longer current, its `live` is the offset at which its chunks end.
 */
#define BLOCK_HEADER_SIZE offsetof(struct block, link)

/* The unused tail of a block is lost, so a new one has room for this many of the request. */
#define CHUNKS_PER_BLOCK 4

_Static_assert(offsetof(struct bump, lists) == sizeof(struct mcxt_context), "lists come first");
_Static_assert(sizeof(struct bump) <= 96 && BLOCK_HEADER_SIZE <= 24,
               "a program may have thousands of contexts of 1 KiB");

static void *bump_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct bump *bump = (struct bump *)context;
    context->current->live = bump->next; /* in case the block is full and gets replaced */
    return bump_alloc_fast(bump, max_size(size, 1), alignment);
}

static void bump_format(struct block *block)
{
    block->live = context_round(block->context, BLOCK_HEADER_SIZE);
}

static void bump_walk(const struct block *block, struct walk *walk)
{
    const struct bump *bump = (const struct bump *)block->context;
    uint32_t offset = context_round(&bump->base, BLOCK_HEADER_SIZE);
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
    .alloc_current = bump_alloc_current,
    .find_block = context_never_reuse,
    .new_block = bump_new_block,
    .open_current = bump_open_current,
    .choose_list = block_always_full,
    .name = "bump",
    .context_size = sizeof(struct bump),
    .block_header_size = BLOCK_HEADER_SIZE,
    .max_chunk_size = DEFAULT_MAX_CHUNK_SIZE,
    .has_keeper = true,
    .alloc = blocks_alloc,
    .format = bump_format,
    .walk = bump_walk,
};
