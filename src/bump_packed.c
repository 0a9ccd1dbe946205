#include "bump_packed.h"

#include "batch.h"
#include "slab_packed.h"

/* A block gets another pass once this fraction of it has been freed since the last. */
#define REOPEN_DIVISOR 32

#define NEVER (-1)

_Static_assert(offsetof(struct packed_bump, lists) == sizeof(struct mcxt_context),
               "lists come first");

_Static_assert(offsetof(struct packed_bump_block, slab_capacity) ==
                       offsetof(struct packed_slab_block, capacity) &&
                   sizeof(struct packed_bump_block) <= offsetof(struct packed_slab_block, vacant),
               "a slab's block can be converted");

struct hole {
    uint32_t start, end;
};

static uint32_t bump_packed_size(size_t size)
{
    return (uint32_t)max_size(align_up(size, BUMP_GRANULE), (size_t)BUMP_MIN_PACKED);
}

/* From the hole at the cursor, or NULL.  `size` is a bump_packed_size(). */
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

/* The first marked granule from `granule` on, or else the number of granules. */
static uint32_t next_marked(const struct packed_bump_block *block, uint32_t granule)
{
    uint32_t count = block->base.size / BUMP_GRANULE;
    for (; granule < count; granule = (granule | 63) + 1) {
        uint64_t marks = bump_word(block, granule) >> granule % 64;
        if (marks)
            return granule + lowest_bit(marks);
    }
    return count;
}

/* A free granule is an unmarked one that does not follow a marked one. */
static uint32_t next_free(const struct packed_bump_block *block, uint32_t granule)
{
    uint32_t count = block->base.size / BUMP_GRANULE;
    for (uint64_t carry = 0; granule < count; granule = (granule | 63) + 1) {
        uint64_t marks = bump_word(block, granule);
        uint64_t free = ~(marks | marks << 1 | carry) >> granule % 64;
        if (free)
            return granule + lowest_bit(free);
        carry = marks >> 63;
    }
    return count;
}

/* The first hole from `offset` on, which must not be inside a chunk.  At the end, an empty one. */
static struct hole next_hole(const struct packed_bump_block *block, uint32_t offset)
{
    uint32_t start = next_free(block, offset / BUMP_GRANULE);
    return (struct hole){start * BUMP_GRANULE, next_marked(block, start) * BUMP_GRANULE};
}

/* A packed block's data is aligned to a BLOCK_UNIT, so aligned offsets are aligned addresses. */
static bool fits(struct hole hole, uint32_t size, size_t alignment)
{
    return align_up(hole.start, alignment) + size <= hole.end;
}

/* The first hole from `offset` on that will do, or an empty one.  Adds up those that will not. */
static struct hole first_fit(const struct packed_bump_block *block, uint32_t offset, uint32_t size,
                             size_t alignment, uint32_t *passed_over)
{
    struct hole hole = next_hole(block, offset);
    while (hole.start < hole.end && !fits(hole, size, alignment)) {
        *passed_over += hole.end - hole.start;
        hole = next_hole(block, hole.end);
    }
    return hole;
}

/* Moves the cursor on to where there is room, or else to the end. */
static void find_room(struct packed_bump *bump, uint32_t size, size_t alignment)
{
    struct packed_bump_block *block = (struct packed_bump_block *)bump->base.current;
    struct hole hole = {bump->next, bump->end};
    if (block_live(&block->base) == 0) {
        hole = (struct hole){0, block->base.size};
        block->passed_over = 0;
    } else if (!fits(hole, size, alignment)) {
        hole = first_fit(block, hole.start, size, alignment, &block->passed_over);
    }
    bump->next = (uint32_t)align_up(hole.start, alignment);
    bump->end = hole.end;
}

static void *bump_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct packed_bump *bump = (struct packed_bump *)context;
    if (unlikely(!context->current))
        return NULL;
    find_room(bump, bump_packed_size(size), alignment);
    return bump_take_packed(bump, bump_packed_size(size));
}

/* If it has to stop short, it stops with a page, so that two takers do not share one. */
static void take_whole_hole(struct packed_bump *bump, struct batch *batch)
{
    find_room(bump, (uint32_t)batch->size, BUMP_GRANULE);
    if (bump->next == bump->end)
        return;
    size_t end = min_size(bump->end, align_up(bump->next + batch->most_size, BLOCK_UNIT));
    batch->size = end - bump->next;
    batch->chunks[batch->count++] = bump_take_packed(bump, (uint32_t)batch->size);
}

/* The batch ends at such a page, so that all the pages from its first chunk to its last are used.
 */
static void fill_around_pages(struct packed_bump *bump, struct batch *batch)
{
    struct packed_bump_block *block = (struct packed_bump_block *)bump->base.current;
    uint32_t size = bump_packed_size(batch->size);
    for (unsigned before = batch->count; batch->count < batch->wanted;) {
        find_room(bump, size, BUMP_GRANULE);
        if (bump->next == bump->end)
            return;
        uint32_t first = bump->next / BLOCK_UNIT, last = (bump->next + size - 1) / BLOCK_UNIT;
        if (!((batch->avoided_pages >> first | batch->avoided_pages >> last) & 1)) {
            batch->chunks[batch->count++] = bump_take_packed(bump, size);
            continue;
        }
        if (batch->count > before)
            batch->wanted = batch->count;
        uint32_t next = (uint32_t)min_size((size_t)(first + 1) * BLOCK_UNIT, bump->end);
        block->passed_over += next - bump->next;
        bump->next = next;
    }
}

/* A search for a hole with room to align would pass over the others for good. */
static void bump_fill_batch(struct mcxt_context *context, struct batch *batch)
{
    struct packed_bump *bump = (struct packed_bump *)context;
    if (batch->most_size) {
        take_whole_hole(bump, batch);
        return;
    }
    if (batch->avoided_pages && block_live(context->current) > 0) {
        fill_around_pages(bump, batch);
        return;
    }
    struct hole cursor = {bump->next, bump->end};
    batch_fill_one_by_one(context, batch, bump_alloc_current,
                          batch->follows_another_thread &&
                              fits(cursor, bump_packed_size(batch->size), CACHE_LINE));
}

static bool bump_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    uint32_t size = bump_inspect(base, word, offset).usable;
    bump_flip_marks((struct packed_bump_block *)base, offset, size);
    return bump_count_vacated(base, size);
}

static void bump_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    for (struct hole hole = next_hole(block, 0); hole.start < hole.end;
         hole = next_hole(block, hole.end))
        visit(hole.start, hole.end, argument);
}

static size_t bump_count_live(const struct block *base)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    size_t live = base->size;
    for (struct hole hole = next_hole(block, 0); hole.start < hole.end;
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
        struct hole hole = first_fit(block, 0, bump_packed_size(size), alignment, &passed_over);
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
    struct packed_bump_block *block = (struct packed_bump_block *)block_acquire_packed(
        context, block_size, sizeof *block + bump_marks_size(block_size),
        word_make(METHOD_BUMP | CHUNK_PACKED, 0, 0));
    if (!block)
        return NULL;
    block->marks = (uint64_t *)(block + 1);
    for (size_t word = 0; word < bump_marks_size(block_size) / sizeof *block->marks; word++)
        block->marks[word] = 0;
    return &block->base;
}

void bump_convert(struct block *base, uint64_t slab_word, uint64_t *marks)
{
    struct packed_bump_block *block = (struct packed_bump_block *)base;
    uint32_t size = word_value(slab_word);
    block->marks = marks;
    block->passed_over = 0;
    for (uint32_t offset = 0; offset + size <= base->size; offset += size)
        if (slab_inspect(base, slab_word, offset).state == CHUNK_IS_LIVE)
            bump_flip_marks(block, offset, size);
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
