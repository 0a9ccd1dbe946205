#include "bump_packed.h"

/* A block gets another pass once this fraction of it has been freed since the last. */
#define REOPEN_DIVISOR 32

#define NEVER (-1)

_Static_assert(offsetof(struct packed_bump, lists) == sizeof(struct mcxt_context),
               "lists come first");

struct range {
    uint32_t start, end;
};

/* The first marked granule from `granule` on, or else the number of granules. */
static uint32_t next_marked(const struct packed_bump_block *block, uint32_t granule)
{
    uint32_t count = block->base.size / BUMP_GRANULE;
    for (; granule < count; granule = (granule | 63) + 1) {
        uint64_t marks = block->marks[granule / 64] >> granule % 64;
        if (marks)
            return granule + lowest_bit(marks);
    }
    return count;
}

/* The first hole from `offset` on, which must not be inside a chunk.  At the end, an empty one. */
static struct range next_hole(const struct packed_bump_block *block, uint32_t offset)
{
    uint32_t start = offset / BUMP_GRANULE, count = block->base.size / BUMP_GRANULE;
    while (start < count && bump_is_marked(block, start))
        start = bump_next_unmarked(block, start) + 1;
    return (struct range){start * BUMP_GRANULE, next_marked(block, start) * BUMP_GRANULE};
}

/* A packed block's data is aligned to a BLOCK_UNIT, so aligned offsets are aligned addresses. */
static bool fits(struct range hole, uint32_t size, size_t alignment)
{
    return align_up(hole.start, alignment) + size <= hole.end;
}

/* The first hole from `offset` on that will do, or an empty one.  Adds up those that will not. */
static struct range first_fit(const struct packed_bump_block *block, uint32_t offset, uint32_t size,
                              size_t alignment, uint32_t *passed_over)
{
    struct range hole = next_hole(block, offset);
    while (hole.start < hole.end && !fits(hole, size, alignment)) {
        *passed_over += hole.end - hole.start;
        hole = next_hole(block, hole.end);
    }
    return hole;
}

static void *carve_packed(struct packed_bump *bump, uint32_t size, size_t alignment)
{
    struct packed_bump_block *block = (struct packed_bump_block *)bump->base.current;
    struct range hole = {bump->next, bump->end};
    if (block_live(&block->base) == 0) {
        hole = (struct range){0, block->base.size};
        block->passed_over = 0;
    } else if (!fits(hole, size, alignment)) {
        hole = first_fit(block, hole.start, size, alignment, &block->passed_over);
    }
    bump->next = (uint32_t)align_up(hole.start, alignment);
    bump->end = hole.end;
    return bump_take_packed(bump, size);
}

static void *bump_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct packed_bump *bump = (struct packed_bump *)context;
    if (unlikely(!context->current))
        return NULL;
    return carve_packed(bump, bump_packed_size(size), alignment);
}

static struct chunk_info bump_inspect(const struct block *block, uint64_t word, uint32_t offset)
{
    (void)word;
    return bump_inspect_packed((const struct packed_bump_block *)block, offset);
}

static bool bump_vacate(struct block *block, uint64_t word, uint32_t offset)
{
    return bump_give((struct packed_bump_block *)block, offset,
                     bump_inspect(block, word, offset).usable);
}

static void bump_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    for (struct range hole = next_hole(block, 0); hole.start < hole.end;
         hole = next_hole(block, hole.end))
        visit(hole.start, hole.end, argument);
}

/* Every granule of a live chunk is marked but one. */
size_t bump_count_chunks(const struct packed_bump_block *block)
{
    size_t marked = 0;
    for (size_t word = 0; word < block->base.size / BUMP_GRANULE / 64; word++)
        marked += count_bits(block->marks[word]);
    return block_live(&block->base) / BUMP_GRANULE - marked;
}

/* What a pass could not use does not count towards the next. */
static unsigned bump_choose_list(struct block *base)
{
    struct packed_bump_block *block = (struct packed_bump_block *)base;
    int32_t worthwhile = (int32_t)(base->size - base->size / REOPEN_DIVISOR - block->passed_over);
    bool is_roomy = (int32_t)block_live(base) <= worthwhile;
    block->threshold = is_roomy ? NEVER : worthwhile;
    return is_roomy ? BUMP_ROOMY : BUMP_FULL;
}

static struct block *bump_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct block **roomy = &context_lists(context)[BUMP_ROOMY];
    while (*roomy) {
        struct packed_bump_block *block = (struct packed_bump_block *)*roomy;
        uint32_t passed_over = 0;
        struct range hole = first_fit(block, 0, bump_packed_size(size), alignment, &passed_over);
        if (hole.start < hole.end)
            return &block->base;
        block->passed_over = block->base.size - block_live(&block->base);
        block_file(&block->base);
    }
    return NULL;
}

static struct block *bump_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    (void)alignment;
    size_t block_size = context_next_block_size(context, bump_packed_size(size));
    size_t words = block_size / BUMP_GRANULE / 64;
    struct packed_bump_block *block = (struct packed_bump_block *)block_acquire_packed(
        context, block_size, sizeof *block + words * sizeof *block->marks,
        word_make(METHOD_BUMP | CHUNK_PACKED, 0, 0));
    if (!block)
        return NULL;
    for (size_t word = 0; word < words; word++)
        block->marks[word] = 0;
    return &block->base;
}

static void bump_open_current(struct mcxt_context *context)
{
    struct packed_bump *bump = (struct packed_bump *)context;
    struct block *block = context->current;
    bump->next = bump->end = 0;
    if (block) {
        bump->data = source_packed_data(block);
        ((struct packed_bump_block *)block)->threshold = NEVER;
        ((struct packed_bump_block *)block)->passed_over = 0;
    }
}

const struct context_methods packed_bump_methods = {
    .list_count = BUMP_LISTS,
    .carve = bump_carve,
    .inspect = bump_inspect,
    .vacate = bump_vacate,
    .visit_holes = bump_visit_holes,
    .find_block = bump_find_block,
    .new_block = bump_new_block,
    .open_current = bump_open_current,
    .choose_list = bump_choose_list,
};
