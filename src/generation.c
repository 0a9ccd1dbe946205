#include "generation.h"

struct generation_block {
    struct block base;
    uint32_t top; /* the offset that the next chunk will have */
};

#define FIRST_OFFSET                                                                               \
    ((uint32_t)align_up(sizeof(struct generation_block) + CHUNK_HEADER, CHUNK_ALIGNMENT))

_Static_assert(offsetof(struct generation, lists) == sizeof(struct mcxt_context),
               "lists come first");

static void set_header(struct generation_block *block, uint32_t offset, uint32_t size,
                       unsigned flags)
{
    chunk_set_word((char *)block + offset, word_make(METHOD_GENERATION | flags, size, offset));
}

static void *generation_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct generation_block *block = (struct generation_block *)context->current;
    if (unlikely(!block))
        return NULL;
    uint32_t live = block_live(&block->base), needed = chunk_size_for(size);
    uint32_t top = live ? block->top : FIRST_OFFSET;
    uint32_t gap = (uint32_t)(-((uintptr_t)block + top) & (alignment - 1));
    if (unlikely(gap + needed > block->base.size - top))
        return NULL;
    if (unlikely(gap))
        set_header(block, top, gap, CHUNK_FREE);
    set_header(block, top + gap, needed, 0);
    block->top = top + gap + needed;
    block_set_live(&block->base, live + needed);
    return (char *)block + top + gap;
}

static struct chunk_info generation_inspect(const struct block *block, uint64_t word,
                                            uint32_t offset)
{
    return chunk_inspect_header(block, word, offset);
}

static bool generation_vacate(struct block *block, uint64_t word, uint32_t offset)
{
    /* The next header is the first thing that an overrun destroys. */
    uint32_t end = offset + word_value(word);
    if (end < ((struct generation_block *)block)->top &&
        word_distance(chunk_word((char *)block + end)) != end)
        context_fault("the memory after this chunk was overwritten", (char *)block + offset);
    chunk_set_word((char *)block + offset, word | CHUNK_FREE);
    return false;
}

/* The end of the run of chunks from `offset` that are all free, or all live. */
static uint32_t skip_run(const struct generation_block *block, uint32_t offset, bool freed)
{
    while (offset < block->top) {
        uint64_t word = chunk_word((const char *)block + offset);
        if (word_distance(word) != offset || word_value(word) == 0 ||
            word_value(word) > block->top - offset)
            context_fault("a chunk header was overwritten", (const char *)block + offset);
        if (((word & CHUNK_FREE) != 0) != freed)
            break;
        offset += word_value(word);
    }
    return offset;
}

/* Each run of free chunks becomes one, since the headers inside it may be about to vanish. */
static void generation_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    struct generation_block *block = (struct generation_block *)base;
    uint32_t start = skip_run(block, FIRST_OFFSET, false);
    while (start < block->top) {
        uint32_t end = skip_run(block, start, true);
        set_header(block, start, end - start, CHUNK_FREE);
        if (end == block->top)
            break;
        visit(start, end - CHUNK_HEADER, argument);
        start = skip_run(block, end, false);
    }
    visit(start, base->size, argument);
}

static struct block *generation_new_block(struct mcxt_context *context, size_t size,
                                          size_t alignment)
{
    size_t needed = FIRST_OFFSET + alignment + chunk_size_for(size);
    struct block *block = block_acquire(context, context_next_block_size(context, needed));
    if (block)
        ((struct generation_block *)block)->top = FIRST_OFFSET;
    return block;
}

static void generation_open_current(struct mcxt_context *context)
{
    (void)context; /* The cursor is the block's own top. */
}

const struct context_methods generation_methods = {
    .list_count = 1,
    .carve = generation_carve,
    .inspect = generation_inspect,
    .vacate = generation_vacate,
    .visit_holes = generation_visit_holes,
    .find_block = context_never_reuse,
    .new_block = generation_new_block,
    .open_current = generation_open_current,
    .choose_list = block_always_full,
};
