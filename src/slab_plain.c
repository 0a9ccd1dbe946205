#include "slab_plain.h"

#define MAX_PLAIN_CAPACITY INT16_MAX

_Static_assert(offsetof(struct slab, lists) == sizeof(struct mcxt_context), "lists come first");

#define FIRST_PLAIN_OFFSET ((uint32_t)sizeof(struct slab_block) + CHUNK_HEADER)

_Static_assert(FIRST_PLAIN_OFFSET % CHUNK_ALIGNMENT == 0, "the first chunk needs no padding");

void slab_set_chunk_size(struct slab *slab, size_t size)
{
    slab->base.chunk_limit = (uint32_t)size;
}

static void *slab_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
    (void)size, (void)alignment;
    return slab->spare ? slab_take_spare(slab) : slab_take_plain(slab);
}

static struct block *slab_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
    (void)size, (void)alignment;
    return slab->lists[SLAB_FULLER] ? slab->lists[SLAB_FULLER] : slab->lists[SLAB_EMPTIER];
}

static void slab_format(struct block *block)
{
    block->live = 0;
    ((struct slab_block *)block)->first_vacant = FIRST_PLAIN_OFFSET | SLAB_UNUSED;
}

/* It ends with its last chunk, so it may be a little smaller than it was meant to be. */
static struct block *slab_new_block(struct mcxt_context *context, size_t request, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
    (void)request, (void)alignment;
    size_t header = sizeof(struct slab_block), stride = slab_stride(slab);
    size_t size = context_next_block_size(&slab->base, header + stride);
    size_t capacity = min_size((uint32_t)(size - header) / (uint32_t)stride, MAX_PLAIN_CAPACITY);
    struct block *block = block_acquire(&slab->base, header + capacity * stride);
    while (!block && (capacity /= 2) > 0)
        block = block_acquire(&slab->base, header + capacity * stride);
    if (block) {
        ((struct slab_block *)block)->capacity = (uint16_t)capacity;
        slab_format(block);
    }
    return block;
}

/* Counts the list of vacant chunks.  Returns where the unused ones start, or 0 if it is broken. */
static uint32_t follow_vacant(const struct slab_block *block, uint32_t stride, uint32_t *count)
{
    for (uint32_t link = block->first_vacant; *count <= block->capacity; ++*count) {
        uint32_t from_first = (link & ~SLAB_UNUSED) - FIRST_PLAIN_OFFSET;
        if (from_first % stride != 0 ||
            from_first / stride >= block->capacity + (link & SLAB_UNUSED))
            break;
        if (link & SLAB_UNUSED)
            return link & ~SLAB_UNUSED;
        link = word_distance(chunk_word((const char *)block + link));
    }
    return 0;
}

static void slab_walk(const struct block *base, struct walk *walk)
{
    const struct slab_block *block = (const struct slab_block *)base;
    const struct slab *slab = (const struct slab *)base->context;
    uint32_t stride = slab_stride(slab), vacant = 0, live = 0;
    if (sizeof *block + (size_t)block->capacity * stride != base->size)
        return walk->complain(walk, "a block header was overwritten", block);
    uint32_t end = follow_vacant(block, stride, &vacant);
    if (!end)
        return walk->complain(walk, "a list of free chunks is broken", block);
    for (uint32_t offset = FIRST_PLAIN_OFFSET; offset < end; offset += stride) {
        const char *chunk = (const char *)block + offset;
        if (chunk_word(chunk) == word_make(METHOD_SLAB, 0, offset)) {
            live++;
            walk_visit(walk, chunk);
        } else if ((uint32_t)chunk_word(chunk) == (METHOD_SLAB | CHUNK_FREE)) {
            live += chunk == slab->spare;
            walk_count_free(walk, stride);
        } else {
            return walk->complain(walk, "a chunk header was overwritten", chunk);
        }
    }
    walk->free_bytes += base->size + CHUNK_HEADER - end;
    if (live != base->live || live + vacant != (end - FIRST_PLAIN_OFFSET) / stride)
        walk->complain(walk, "a block miscounts its live chunks", block);
}

static void slab_open_current(struct mcxt_context *context)
{
    struct slab_block *block = (struct slab_block *)context->current;
    if (block)
        block->threshold = -1;
}

static unsigned slab_choose_list(struct block *base)
{
    struct slab_block *block = (struct slab_block *)base;
    int32_t live = (int32_t)block_live(base);
    int32_t capacity = block->capacity;
    int32_t reopen = capacity - 1;
    int32_t half = capacity / 2;
    block->threshold = (int16_t)(live > reopen ? reopen : live > half ? half : 0);
    return live > reopen ? SLAB_FULL : live > half ? SLAB_FULLER : SLAB_EMPTIER;
}

const struct context_methods slab_methods = {
    .list_count = SLAB_LISTS,
    .carve = slab_carve,
    .format = slab_format,
    .walk = slab_walk,
    .find_block = slab_find_block,
    .new_block = slab_new_block,
    .open_current = slab_open_current,
    .choose_list = slab_choose_list,
};
