#include "slab_packed.h"

/* Fifteen words of bitmap: short enough to search from its start every time. */
#define MAX_PACKED_CAPACITY 960

/* A block is not worth its bookkeeping for fewer. */
#define MIN_CAPACITY 4

/*
 * A full packed block is offered again once this fraction of it is free.  Offering it for one chunk
 * would make every other call change blocks; this way under 2% of a busy slab lies idle.
 */
#define REOPEN_DIVISOR 32

/* Trying this many block sizes finds one whose tail wastes a fraction of a percent. */
#define SIZES_TRIED 4

_Static_assert(offsetof(struct packed_slab, lists) == sizeof(struct mcxt_context),
               "lists come first");

uint64_t slab_no_vacancy;

static size_t state_size(size_t capacity)
{
    return sizeof(struct packed_slab_block) + slab_bitmap_words(capacity) * sizeof(uint64_t);
}

void slab_set_chunk_size(struct packed_slab *slab, size_t size)
{
    slab->base.chunk_limit = (uint32_t)size;
    slab->stride = (uint32_t)align_up(max_size(size, 1), CHUNK_ALIGNMENT);
}

bool slab_advance(struct packed_slab *slab)
{
    struct packed_slab_block *block = (struct packed_slab_block *)slab->base.current;
    if (!block || block_live(&block->base) + block->withheld == block->capacity)
        return false;
    uint64_t *word = block->vacant;
    while (*word == 0)
        word++;
    slab->chunks += (word - slab->vacant) * 64 * (ptrdiff_t)slab->stride;
    slab->vacant = word;
    return true;
}

/* Packed chunks are as aligned as their size is, so the caller picks a slab that suits. */
static void *slab_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct packed_slab *slab = (struct packed_slab *)context;
    (void)size, (void)alignment;
    return slab_can_take(slab) || slab_advance(slab) ? slab_take(slab) : NULL;
}

static struct chunk_info slab_inspect(const struct block *block, uint64_t word, uint32_t offset)
{
    return slab_inspect_packed((const struct packed_slab_block *)block, word, offset);
}

static bool slab_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    struct packed_slab_block *block = (struct packed_slab_block *)base;
    uint32_t index;
    slab_packed_index(block, word, offset, &index);
    slab_give(block, index);
    return (int32_t)block_live(base) - 1 <= block->threshold;
}

/* The bits of a word of the bitmap that stand for chunks `first` to `last`. */
static uint64_t bits_between(uint32_t word, uint32_t first, uint32_t last)
{
    uint64_t bits = ~(uint64_t)0;
    if (word == first / 64)
        bits <<= first % 64;
    if (word == last / 64)
        bits &= ~(uint64_t)0 >> (63 - last % 64);
    return bits;
}

static bool all_vacant(const struct packed_slab_block *block, uint32_t first, uint32_t last)
{
    for (uint32_t word = first / 64; word <= last / 64; word++)
        if (bits_between(word, first, last) & ~block->vacant[word])
            return false;
    return true;
}

void slab_withhold(struct packed_slab_block *block, uint32_t start, uint32_t end, bool withhold)
{
    uint32_t stride = ((const struct packed_slab *)block->base.context)->stride,
             first = start / stride;
    uint32_t last = (uint32_t)min_size((end - 1) / stride, block->capacity - 1U);
    for (uint32_t word = first / 64; first <= last && word <= last / 64; word++) {
        uint64_t vacant = block->vacant[word];
        uint64_t changed = bits_between(word, first, last) & (withhold ? vacant : ~vacant);
        SHARED_STORE(block->vacant[word], vacant ^ changed);
        unsigned count = count_bits(changed);
        SHARED_STORE(block->withheld,
                     (uint16_t)(withhold ? block->withheld + count : block->withheld - count));
    }
}

/* By the page, since a block may have hundreds of holes too small to matter. */
static void slab_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct packed_slab_block *block = (const struct packed_slab_block *)base;
    uint32_t stride = ((const struct packed_slab *)base->context)->stride;
    for (uint32_t page = 0; page < base->size; page += BLOCK_UNIT) {
        uint32_t first = page / stride;
        uint32_t last = (uint32_t)min_size((page + BLOCK_UNIT - 1) / stride, block->capacity - 1);
        if (first > last || all_vacant(block, first, last))
            visit(page, page + BLOCK_UNIT, argument);
    }
}

static struct block *slab_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct packed_slab *slab = (struct packed_slab *)context;
    (void)size, (void)alignment;
    return slab->lists[SLAB_FULLER] ? slab->lists[SLAB_FULLER] : slab->lists[SLAB_EMPTIER];
}

/* Of the sizes a little under `target`, the one that leaves the least after its last chunk. */
static size_t best_packed_size(size_t target, size_t stride)
{
    size_t best = target, size = target;
    for (int tried = 1; tried < SIZES_TRIED && size >= BLOCK_UNIT + MIN_CAPACITY * stride;
         tried++) {
        size -= BLOCK_UNIT;
        if (size % stride * best < best % stride * size)
            best = size;
    }
    return best;
}

static struct block *slab_new_block(struct mcxt_context *context, size_t request, size_t alignment)
{
    struct packed_slab *slab = (struct packed_slab *)context;
    (void)request, (void)alignment;
    size_t stride = slab->stride;
    size_t size = context_next_block_size(&slab->base, MIN_CAPACITY * stride);
    size = min_size(size, align_down(MAX_PACKED_CAPACITY * stride, BLOCK_UNIT));
    size = best_packed_size(size, stride);
    size_t capacity = size / stride;
    uint32_t reciprocal = (uint32_t)(UINT32_MAX / stride + 1);
    struct packed_slab_block *block = (struct packed_slab_block *)block_acquire_packed(
        &slab->base, size, state_size(capacity),
        word_make(METHOD_SLAB | CHUNK_PACKED, slab->stride, reciprocal));
    if (!block)
        return NULL;
    block->capacity = (uint16_t)capacity;
    block->withheld = 0;
    for (size_t word = 0; word < capacity / 64; word++)
        block->vacant[word] = ~(uint64_t)0;
    if (capacity % 64)
        block->vacant[capacity / 64] = ((uint64_t)1 << capacity % 64) - 1;
    return &block->base;
}

static void slab_open_current(struct mcxt_context *context)
{
    struct packed_slab *slab = (struct packed_slab *)context;
    struct packed_slab_block *block = (struct packed_slab_block *)context->current;
    if (block)
        block->threshold = -1;
    slab->vacant = block ? block->vacant : &slab_no_vacancy;
    if (block)
        slab->chunks = source_packed_data(&block->base);
}

static unsigned slab_choose_list(struct block *base)
{
    struct packed_slab_block *block = (struct packed_slab_block *)base;
    int32_t live = (int32_t)block_live(base);
    int32_t capacity = block->capacity - block->withheld;
    int32_t reopen = capacity - 1 - capacity / REOPEN_DIVISOR;
    int32_t half = capacity / 2;
    block->threshold = (int16_t)(live > reopen ? reopen : live > half ? half : 0);
    return live > reopen ? SLAB_FULL : live > half ? SLAB_FULLER : SLAB_EMPTIER;
}

const struct context_methods packed_slab_methods = {
    .list_count = SLAB_LISTS,
    .carve = slab_carve,
    .inspect = slab_inspect,
    .vacate = slab_vacate,
    .visit_holes = slab_visit_holes,
    .find_block = slab_find_block,
    .new_block = slab_new_block,
    .open_current = slab_open_current,
    .choose_list = slab_choose_list,
};
