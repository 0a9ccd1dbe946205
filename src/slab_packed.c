#include "slab_packed.h"

#include "batch.h"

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

static size_t bitmap_words(size_t capacity)
{
    return (capacity + 63) / 64;
}

/* Whether `next` starts in the cache line in which the batch's last chunk ends. */
static bool shares_last_line(const struct batch *batch, const char *next, size_t stride)
{
    return (uintptr_t)next % CACHE_LINE != 0 && next - stride == batch->chunks[batch->count - 1];
}

/* Adds chunks from one word of the bitmap, and returns what is left of the word. */
static uint64_t take_from_word(struct batch *batch, uint64_t vacant, char *first, size_t stride)
{
    unsigned count = batch->count;
    for (unsigned wanted = batch->wanted; vacant && count < wanted; vacant &= vacant - 1)
        batch->chunks[count++] = first + lowest_bit(vacant) * stride;
    batch->count = count;
    for (; vacant && batch->count < batch->most; vacant &= vacant - 1) {
        char *next = first + lowest_bit(vacant) * stride;
        if (!shares_last_line(batch, next, stride))
            break;
        batch->chunks[batch->count++] = next;
    }
    return vacant;
}

/* Packed chunks are as aligned as their size is, so the caller picks a slab that suits. */
static void slab_fill_batch(struct mcxt_context *context, struct batch *batch)
{
    struct packed_slab_block *block = (struct packed_slab_block *)context->current;
    size_t stride = context->chunk_limit, words = bitmap_words(block->capacity);
    char *data = source_packed_data(&block->base);
    unsigned before = batch->count;
    for (size_t word = 0; word < words && batch->count < batch->wanted; word++)
        if (block->vacant[word])
            SHARED_STORE(block->vacant[word], take_from_word(batch, block->vacant[word],
                                                             data + word * 64 * stride, stride));
    block_set_live(&block->base, block->base.live + (batch->count - before) * (uint32_t)stride);
}

static void *slab_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct batch batch = {.size = size, .alignment = alignment, .wanted = 1, .most = 1};
    if (context->current)
        slab_fill_batch(context, &batch);
    return batch.chunks[0];
}

static bool slab_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    uintptr_t address = offset;
    slab_mark_vacant(base, word, NULL, &address, &address + 1);
    return slab_count_vacated(base, word_value(word));
}

static size_t slab_count_live(const struct block *base)
{
    const struct packed_slab_block *block = (const struct packed_slab_block *)base;
    size_t live = block->capacity;
    for (size_t word = 0; word < bitmap_words(block->capacity); word++)
        live -= count_bits(block->vacant[word]);
    return live * base->context->chunk_limit;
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

/* By the page, since a block may have hundreds of holes too small to matter. */
static void slab_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    const struct packed_slab_block *block = (const struct packed_slab_block *)base;
    uint32_t reciprocal = slab_reciprocal(base->context->chunk_limit);
    for (uint32_t page = 0; page < base->size; page += BLOCK_UNIT) {
        uint32_t first = slab_index(page, reciprocal);
        uint32_t last = slab_index(page + BLOCK_UNIT - 1, reciprocal);
        last = (uint32_t)min_size(last, block->capacity - 1);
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

static struct block *slab_find_sparse_block(struct mcxt_context *context, size_t size,
                                            size_t alignment)
{
    (void)size, (void)alignment;
    return ((struct packed_slab *)context)->lists[SLAB_EMPTIER];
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
    (void)request, (void)alignment;
    uint32_t stride = context->chunk_limit;
    size_t size = context_next_block_size(context, MIN_CAPACITY * (size_t)stride);
    size = min_size(size, align_down(MAX_PACKED_CAPACITY * (size_t)stride, BLOCK_UNIT));
    size = best_packed_size(size, stride);
    size_t capacity = size / stride;
    struct packed_slab_block *block = (struct packed_slab_block *)block_acquire_packed(
        context, size, sizeof *block + bitmap_words(capacity) * sizeof *block->vacant,
        word_make(METHOD_SLAB | CHUNK_PACKED, stride, slab_reciprocal(stride)));
    if (!block)
        return NULL;
    block->capacity = (uint32_t)capacity;
    for (size_t word = 0; word < capacity / 64; word++)
        block->vacant[word] = ~(uint64_t)0;
    if (capacity % 64)
        block->vacant[capacity / 64] = ((uint64_t)1 << capacity % 64) - 1;
    return &block->base;
}

static void slab_open_current(struct mcxt_context *context)
{
    if (context->current)
        ((struct packed_slab_block *)context->current)->threshold = -1;
}

static unsigned slab_choose_list(struct block *base)
{
    struct packed_slab_block *block = (struct packed_slab_block *)base;
    uint32_t stride = base->context->chunk_limit, live = base->live;
    uint32_t reopen = (block->capacity - 1 - block->capacity / REOPEN_DIVISOR) * stride;
    uint32_t half = block->capacity / 2 * stride;
    block->threshold = (int32_t)(live > reopen ? reopen : live > half ? half : 0);
    return live > reopen ? SLAB_FULL : live > half ? SLAB_FULLER : SLAB_EMPTIER;
}

const struct context_methods packed_slab_methods = {
    .list_count = SLAB_LISTS,
    .alloc_current = slab_alloc_current,
    .find_block = slab_find_block,
    .new_block = slab_new_block,
    .open_current = slab_open_current,
    .choose_list = slab_choose_list,
    .fill_batch = slab_fill_batch,
    .find_sparse_block = slab_find_sparse_block,
    .inspect = slab_inspect,
    .vacate = slab_vacate,
    .visit_holes = slab_visit_holes,
    .count_live = slab_count_live,
};
