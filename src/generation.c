#include "generation.h"

#include "batch.h"

/* A queue changes block once in this many chunks at most, and loses a tail smaller than one. */
#define CHUNKS_PER_BLOCK 24

_Static_assert(offsetof(struct generation, lists) == sizeof(struct mcxt_context),
               "lists come first");

static void *generation_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    return likely(context->current) ? generation_take(context, size, alignment) : NULL;
}

static bool is_sound(const struct generation_block *block, uint32_t offset, uint64_t word)
{
    return word_method(word) == METHOD_GENERATION && word_distance(word) == offset &&
           word_value(word) != 0 && word_value(word) <= block->top - offset;
}

#ifdef MCXT_PAGED
static void generation_fill_batch(struct mcxt_context *context, struct batch *batch)
{
    batch_fill_one_by_one(context, batch, generation_alloc_current, batch->follows_another_thread);
}

static bool generation_vacate(struct block *block, uint64_t word, uint32_t offset)
{
    /* The next header is the first thing that an overrun destroys. */
    uint32_t end = offset + word_value(word);
    if (end < ((struct generation_block *)block)->top &&
        word_distance(chunk_word((char *)block + end)) != end)
        context_fault("the memory after this chunk was overwritten", (char *)block + offset);
    chunk_set_word((char *)block + offset, word | CHUNK_FREE);
    block_set_live(block, block->live - word_value(word));
    return false;
}

/* The end of the run of chunks from `offset` that are all free, or all live. */
static uint32_t skip_run(const struct generation_block *block, uint32_t offset, bool freed)
{
    while (offset < block->top) {
        uint64_t word = chunk_word((const char *)block + offset);
        if (!is_sound(block, offset, word))
            context_fault("a chunk header was overwritten", (const char *)block + offset);
        if (((word & CHUNK_FREE) != 0) != freed)
            break;
        offset += word_value(word);
    }
    return offset;
}

static size_t generation_count_live(const struct block *base)
{
    const struct generation_block *block = (const struct generation_block *)base;
    size_t live = 0;
    for (uint32_t start = GENERATION_FIRST_OFFSET, end; start < block->top;
         start = skip_run(block, end, true)) {
        end = skip_run(block, start, false);
        live += end - start;
    }
    return live;
}

/* Each run of free chunks becomes one, since the headers inside it may be about to vanish. */
static void generation_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    struct generation_block *block = (struct generation_block *)base;
    uint32_t start = skip_run(block, GENERATION_FIRST_OFFSET, false);
    while (start < block->top) {
        uint32_t end = skip_run(block, start, true);
        generation_set_header(block, start, end - start, CHUNK_FREE);
        if (end == block->top)
            break;
        visit(start, end - CHUNK_HEADER, argument);
        start = skip_run(block, end, false);
    }
    visit(start, base->size, argument);
}
#else
_Static_assert(sizeof(struct generation) <= 112 && sizeof(struct generation_block) <= 40,
               "a program may have thousands of contexts of 1 KiB");

/* There is never a listed block to go back to, so this is blocks_alloc() without that search. */
static void *generation_alloc(struct mcxt_context *context, size_t size)
{
    void *chunk = generation_take(context, size, 1);
    return chunk || !blocks_grow(context, size) ? chunk : generation_take(context, size, 1);
}

static bool generation_is_empty(const struct block *block)
{
    return ((const struct generation_block *)block)->top == GENERATION_FIRST_OFFSET;
}

static void generation_walk(const struct block *base, struct walk *walk)
{
    const struct generation_block *block = (const struct generation_block *)base;
    uint32_t live = 0, end = block->top;
    if (end > base->size)
        return walk->complain(walk, "a block header was overwritten", block);
    for (uint32_t offset = GENERATION_FIRST_OFFSET, size; offset < end; offset += size) {
        const char *chunk = (const char *)block + offset;
        uint64_t word = chunk_word(chunk);
        if (!is_sound(block, offset, word))
            return walk->complain(walk, "a chunk header was overwritten", chunk);
        size = word_value(word);
        if (word & CHUNK_FREE) {
            walk_count_free(walk, size);
        } else {
            live += size;
            walk_visit(walk, chunk);
        }
    }
    walk->free_bytes += base->size - end;
    if (live != block->top - block->freed)
        walk->complain(walk, "a block miscounts its live chunks", block);
}
#endif

static void generation_format(struct block *base)
{
    struct generation_block *block = (struct generation_block *)base;
    block->top = block->freed = GENERATION_FIRST_OFFSET;
}

static struct block *generation_new_block(struct mcxt_context *context, size_t size,
                                          size_t alignment)
{
    size_t needed = GENERATION_FIRST_OFFSET + alignment + generation_chunk_size(context, size);
    struct block *block = block_acquire_next(context, needed, CHUNKS_PER_BLOCK);
    if (block)
        generation_format(block);
    return block;
}

static void generation_open_current(struct mcxt_context *context)
{
    (void)context; /* The cursor is the block's own top. */
}

const struct context_methods generation_methods = {
    .list_count = GENERATION_LISTS,
    .alloc_current = generation_alloc_current,
    .find_block = context_never_reuse,
    .new_block = generation_new_block,
    .open_current = generation_open_current,
    .choose_list = block_always_full,
#ifdef MCXT_PAGED
    .header_size = CHUNK_HEADER,
    .least_chunk = CHUNK_MIN,
    .keeps_birth_order = true,
    .fill_batch = generation_fill_batch,
    .find_sparse_block = context_never_reuse,
    .inspect = chunk_inspect_header,
    .vacate = generation_vacate,
    .visit_holes = generation_visit_holes,
    .count_live = generation_count_live,
#else
    .name = "generation",
    .context_size = sizeof(struct generation),
    .block_header_size = sizeof(struct block),
    .max_chunk_size = DEFAULT_MAX_CHUNK_SIZE,
    .has_keeper = true,
    .alloc = generation_alloc,
    .free = generation_free,
    .is_empty = generation_is_empty,
    .format = generation_format,
    .walk = generation_walk,
#endif
};
