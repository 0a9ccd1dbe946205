#include "slab.h"

/* Fifteen words of bitmap: short enough to search from its start every time. */
#define MAX_CAPACITY 960

/* A block is not worth its bookkeeping for fewer. */
#define MIN_CAPACITY 4

/*
 * A full block is offered again once this fraction of it is free.  Offering it for one chunk
 * would make every other call change blocks; this way under 2% of a busy slab lies idle.
 */
#define REOPEN_DIVISOR 32

/* Trying this many block sizes finds one whose tail wastes a fraction of a percent. */
#define SIZES_TRIED 4

_Static_assert(offsetof(struct slab, lists) == sizeof(struct mcxt_context), "lists come first");

uint64_t slab_no_vacancy;

static size_t state_size(size_t capacity)
{
    return sizeof(struct slab_block) + slab_bitmap_words(capacity) * sizeof(uint64_t);
}

/* Where the first chunk is, in a block that starts with its own state. */
static size_t first_offset(size_t capacity)
{
    return align_up(state_size(capacity) + CHUNK_HEADER, CHUNK_ALIGNMENT);
}

static char *first_chunk(const struct slab_block *block)
{
    const struct mcxt_context *context = block->base.context;
    if (context_is_packed(context))
        return context->source->packed_data(&block->base);
    return (char *)block + first_offset(block->capacity);
}

void slab_set_chunk_size(struct slab *slab, size_t size)
{
    size_t header = context_is_packed(&slab->base) ? 0 : CHUNK_HEADER;
    slab->stride = (uint32_t)align_up(max_size(size, 1) + header, CHUNK_ALIGNMENT);
}

bool slab_advance(struct slab *slab)
{
    struct slab_block *block = (struct slab_block *)slab->base.current;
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
    struct slab *slab = (struct slab *)context;
    (void)size, (void)alignment;
    if (!slab_can_take(slab) && !slab_advance(slab))
        return NULL;
    struct slab_block *block = (struct slab_block *)context->current;
    uint32_t index = (uint32_t)(slab->vacant - block->vacant) * 64 + lowest_bit(*slab->vacant);
    char *chunk = slab_take(slab);
    if (!context_is_packed(context))
        chunk_set_word(chunk, word_make(METHOD_SLAB, index, (uint32_t)(chunk - (char *)block)));
    return chunk;
}

static struct chunk_info slab_inspect(const struct block *base, uint64_t word, uint32_t offset)
{
    const struct slab_block *block = (const struct slab_block *)base;
    if (word & CHUNK_PACKED)
        return slab_inspect_packed(block, word, offset);
    if (word_value(word) >= block->capacity)
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    if (slab_is_vacant(block, word_value(word)))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    size_t usable = slab_chunk_size((const struct slab *)base->context);
    return (struct chunk_info){CHUNK_IS_LIVE, (uint32_t)usable, 1};
}

static bool slab_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    struct slab_block *block = (struct slab_block *)base;
    uint32_t index = word_value(word);
    if (word & CHUNK_PACKED)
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

static bool all_vacant(const struct slab_block *block, uint32_t first, uint32_t last)
{
    for (uint32_t word = first / 64; word <= last / 64; word++)
        if (bits_between(word, first, last) & ~block->vacant[word])
            return false;
    return true;
}

void slab_withhold(struct slab_block *block, uint32_t start, uint32_t end, bool withhold)
{
    uint32_t stride = ((const struct slab *)block->base.context)->stride, first = start / stride;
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
    const struct slab_block *block = (const struct slab_block *)base;
    uint32_t stride = ((const struct slab *)base->context)->stride;
    if (!context_is_packed(base->context))
        return;
    for (uint32_t page = 0; page < base->size; page += BLOCK_UNIT) {
        uint32_t first = page / stride;
        uint32_t last = (uint32_t)min_size((page + BLOCK_UNIT - 1) / stride, block->capacity - 1);
        if (first > last || all_vacant(block, first, last))
            visit(page, page + BLOCK_UNIT, argument);
    }
}

static struct block *slab_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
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

static struct block *new_packed_block(struct slab *slab, size_t *capacity)
{
    size_t stride = slab->stride;
    size_t size = context_next_block_size(&slab->base, MIN_CAPACITY * stride);
    size = best_packed_size(min_size(size, align_down(MAX_CAPACITY * stride, BLOCK_UNIT)), stride);
    uint32_t reciprocal = (uint32_t)(UINT32_MAX / stride + 1);
    *capacity = size / stride;
    return block_acquire_packed(&slab->base, size, state_size(*capacity),
                                word_make(METHOD_SLAB | CHUNK_PACKED, slab->stride, reciprocal));
}

static struct block *new_headed_block(struct slab *slab, size_t *capacity)
{
    size_t overhead = first_offset(MAX_CAPACITY), stride = slab->stride;
    size_t size = context_next_block_size(&slab->base, overhead + MIN_CAPACITY * stride);
    *capacity = min_size((size - overhead) / stride, MAX_CAPACITY);
    return block_acquire(&slab->base, first_offset(*capacity) + *capacity * stride - CHUNK_HEADER);
}

static struct block *slab_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
    size_t capacity;
    (void)size, (void)alignment;
    struct slab_block *block =
        (struct slab_block *)(context_is_packed(context) ? new_packed_block(slab, &capacity)
                                                         : new_headed_block(slab, &capacity));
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
    struct slab *slab = (struct slab *)context;
    struct slab_block *block = (struct slab_block *)context->current;
    slab->vacant = block ? block->vacant : &slab_no_vacancy;
    if (block) {
        slab->chunks = first_chunk(block);
        block->threshold = -1;
    }
}

static unsigned slab_choose_list(struct block *base)
{
    struct slab_block *block = (struct slab_block *)base;
    int32_t live = (int32_t)block_live(base), capacity = block->capacity - block->withheld;
    int32_t reopen = capacity - 1 - capacity / REOPEN_DIVISOR, half = capacity / 2;
    block->threshold = live > reopen ? reopen : live > half ? half : 0;
    return live > reopen ? SLAB_FULL : live > half ? SLAB_FULLER : SLAB_EMPTIER;
}

const struct context_methods slab_methods = {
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
