#include "bump.h"

#define GRANULE CHUNK_ALIGNMENT
#define GRANULES_PER_WORD 64

enum mark {
    MARK_FIRST,
    MARK_LAST
};

struct bump_block {
    struct block base;
    uint64_t marks[][2]; /* only if packed; both kinds side by side, to share a cache line */
};

_Static_assert(sizeof(struct block) % CHUNK_ALIGNMENT == 0, "chunks follow the block at once");
_Static_assert(offsetof(struct bump, lists) == sizeof(struct mcxt_context), "lists come first");

static void flip_mark(struct bump_block *block, enum mark mark, uint32_t granule)
{
    uint64_t *word = &block->marks[granule / GRANULES_PER_WORD][mark];
    SHARED_STORE(*word, *word ^ (uint64_t)1 << granule % GRANULES_PER_WORD);
}

/* The first granule from `granule` on that has the mark, or else the number of granules. */
static uint32_t next_mark(const struct bump_block *block, enum mark mark, uint32_t granule)
{
    uint32_t count = block->base.size / GRANULE;
    while (granule < count) {
        uint64_t word = SHARED_LOAD(block->marks[granule / GRANULES_PER_WORD][mark]);
        word >>= granule % GRANULES_PER_WORD;
        if (word)
            return granule + lowest_bit(word);
        granule = (uint32_t)align_up(granule + 1, GRANULES_PER_WORD);
    }
    return count;
}

static size_t bump_size_for(size_t size)
{
    return align_up(max_size(size, 1), GRANULE);
}

static void *bump_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct bump *bump = (struct bump *)context;
    struct bump_block *block = (struct bump_block *)context->current;
    if (unlikely(!block))
        return NULL;
    char *data = bump->end - block->base.size;
    uint32_t live = block_live(&block->base);
    if (live == 0 && context_is_packed(context))
        bump->next = data;

    size_t gap = -(uintptr_t)bump->next & (alignment - 1);
    size = bump_size_for(size);
    if (unlikely(gap + size > (size_t)(bump->end - bump->next)))
        return NULL;
    char *chunk = bump->next + gap;
    bump->next = chunk + size;
    if (context_is_packed(context)) {
        flip_mark(block, MARK_FIRST, (uint32_t)(chunk - data) / GRANULE);
        flip_mark(block, MARK_LAST, (uint32_t)(bump->next - data) / GRANULE - 1);
    }
    block_set_live(&block->base, live + (uint32_t)size);
    return chunk;
}

static struct chunk_info bump_inspect(const struct block *base, uint64_t word, uint32_t offset)
{
    const struct bump_block *block = (const struct bump_block *)base;
    uint32_t first = offset / GRANULE;
    if (!(word & CHUNK_PACKED) || offset % GRANULE != 0)
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    uint32_t last = next_mark(block, MARK_LAST, first);
    uint32_t marked = next_mark(block, MARK_FIRST, first);
    if (marked != first || last == base->size / GRANULE) {
        bool inside_a_chunk = last < marked;
        return (struct chunk_info){.state = inside_a_chunk ? CHUNK_IS_INVALID : CHUNK_IS_FREE};
    }
    uint32_t size = (last + 1 - first) * GRANULE;
    return (struct chunk_info){CHUNK_IS_LIVE, size, size};
}

static bool bump_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    struct bump_block *block = (struct bump_block *)base;
    (void)word;
    flip_mark(block, MARK_FIRST, offset / GRANULE);
    flip_mark(block, MARK_LAST, next_mark(block, MARK_LAST, offset / GRANULE));
    return false;
}

static void bump_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct bump_block *block = (const struct bump_block *)base;
    if (!context_is_packed(base->context))
        return;
    for (uint32_t start = 0; start < base->size / GRANULE;) {
        uint32_t end = next_mark(block, MARK_FIRST, start);
        if (end > start)
            visit(start * GRANULE, end * GRANULE, argument);
        start = next_mark(block, MARK_LAST, end) + 1;
    }
}

static struct block *bump_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    size_t needed = bump_size_for(size);
    if (!context_is_packed(context)) {
        needed += sizeof(struct block) + alignment;
        return block_acquire(context, context_next_block_size(context, needed));
    }
    size_t block_size = context_next_block_size(context, needed);
    size_t words = block_size / GRANULE / GRANULES_PER_WORD;
    struct bump_block *block = (struct bump_block *)block_acquire_packed(
        context, block_size, sizeof *block + words * sizeof *block->marks,
        word_make(METHOD_BUMP | CHUNK_PACKED, 0, 0));
    if (!block)
        return NULL;
    for (size_t word = 0; word < words; word++)
        block->marks[word][MARK_FIRST] = block->marks[word][MARK_LAST] = 0;
    return &block->base;
}

static void bump_open_current(struct mcxt_context *context)
{
    struct bump *bump = (struct bump *)context;
    struct block *block = context->current;
    if (!block) {
        bump->next = bump->end = NULL;
    } else if (context_is_packed(context)) {
        bump->next = context->source->packed_data(block);
        bump->end = bump->next + block->size;
    } else {
        bump->next = (char *)(block + 1);
        bump->end = (char *)block + block->size;
    }
}

const struct context_methods bump_methods = {
    .list_count = 1,
    .carve = bump_carve,
    .inspect = bump_inspect,
    .vacate = bump_vacate,
    .visit_holes = bump_visit_holes,
    .find_block = context_never_reuse,
    .new_block = bump_new_block,
    .open_current = bump_open_current,
    .choose_list = block_always_full,
};
