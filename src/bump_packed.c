#include "bump_packed.h"

#include "batch.h"

/* A block gets another pass once this fraction of it has been freed since the last. */
#define REOPEN_DIVISOR 32

#define NEVER (-1)

_Static_assert(offsetof(struct packed_bump, lists) == sizeof(struct mcxt_context),
               "lists come first");

struct range {
    uint32_t start, end;
};

static uint32_t bump_packed_size(size_t size)
{
    return (uint32_t)max_size(align_up(size, BUMP_GRANULE), (size_t)BUMP_MIN_PACKED);
}

/* Sets or clears all the bits of a chunk but its last. */
static void bump_flip_marks(struct packed_bump_block *block, uint32_t offset, uint32_t size)
{
    uint32_t first = offset / BUMP_GRANULE % 64, count = size / BUMP_GRANULE - 1;
    uint64_t *word = &block->marks[offset / BUMP_GRANULE / 64];
    for (; unlikely(first + count > 64); count -= 64 - first, first = 0, word++)
        SHARED_STORE(*word, *word ^ ~(uint64_t)0 << first);
    SHARED_STORE(*word, *word ^ ~(uint64_t)0 >> (64 - count) % 64 << first);
}

/* From the range at the cursor, or NULL.  `size` is a bump_packed_size(). */
static char *bump_take_packed(struct packed_bump *bump, uint32_t size)
{
    uint32_t offset = bump->next;
    if (unlikely(size > bump->end - offset))
        return NULL;
    struct packed_bump_block *block = (struct packed_bump_block *)bump->base.current;
    bump->next = offset + size;
    bump_flip_marks(block, offset, size);
    block_set_live(&block->base, block_live(&block->base) + size);
    return bump->data + offset;
}

static bool bump_is_marked(const struct packed_bump_block *block, uint32_t granule)
{
    return SHARED_LOAD(block->marks[granule / 64]) >> granule % 64 & 1;
}

/* A block's last granule is never marked, so there is one. */
static uint32_t bump_next_unmarked(const struct packed_bump_block *block, uint32_t granule)
{
    uint64_t clear = ~SHARED_LOAD(block->marks[granule / 64]) >> granule % 64;
    while (unlikely(!clear)) {
        granule = (granule | 63) + 1;
        clear = ~SHARED_LOAD(block->marks[granule / 64]);
    }
    return granule + lowest_bit(clear);
}

static struct chunk_info bump_inspect(const struct block *base, uint64_t word, uint32_t offset)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    (void)word;
    uint32_t first = offset / BUMP_GRANULE;
    if (unlikely(offset % BUMP_GRANULE != 0 || (first > 0 && bump_is_marked(block, first - 1))))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    uint32_t size = (bump_next_unmarked(block, first) + 1 - first) * BUMP_GRANULE;
    if (unlikely(size < BUMP_MIN_PACKED))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, size};
}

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

static void *alloc_packed(struct packed_bump *bump, uint32_t size, size_t alignment)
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

static void *bump_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct packed_bump *bump = (struct packed_bump *)context;
    if (unlikely(!context->current))
        return NULL;
    return alloc_packed(bump, bump_packed_size(size), alignment);
}

/* A search for a hole with room to align would pass over the others for good. */
static void bump_fill_batch(struct mcxt_context *context, struct batch *batch)
{
    const struct packed_bump *bump = (const struct packed_bump *)context;
    struct range cursor = {bump->next, bump->end};
    batch_fill_one_by_one(context, batch, bump_alloc_current,
                          batch->follows_another_thread &&
                              fits(cursor, bump_packed_size(batch->size), CACHE_LINE));
}

static bool bump_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    struct packed_bump_block *block = (struct packed_bump_block *)base;
    uint32_t size = bump_inspect(base, word, offset).usable;
    bump_flip_marks(block, offset, size);
    block_set_live(base, base->live - size);
    return (int32_t)base->live <= block->threshold;
}

static void bump_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    for (struct range hole = next_hole(block, 0); hole.start < hole.end;
         hole = next_hole(block, hole.end))
        visit(hole.start, hole.end, argument);
}

static size_t bump_count_live(const struct block *base)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    size_t live = base->size;
    for (struct range hole = next_hole(block, 0); hole.start < hole.end;
         hole = next_hole(block, hole.end))
        live -= hole.end - hole.start;
    return live;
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
    .alloc_current = bump_alloc_current,
    .find_block = bump_find_block,
    .new_block = bump_new_block,
    .open_current = bump_open_current,
    .choose_list = bump_choose_list,
    .least_chunk = BUMP_MIN_PACKED,
    .keeps_birth_order = true,
    .fill_batch = bump_fill_batch,
    .find_sparse_block = context_find_half_free_block,
    .inspect = bump_inspect,
    .vacate = bump_vacate,
    .visit_holes = bump_visit_holes,
    .count_live = bump_count_live,
};
