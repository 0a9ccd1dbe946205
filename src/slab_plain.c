#include "slab_plain.h"

#include "blocks_plain.h"

/* A block's `threshold` must be able to count its chunks. */
#define MAX_CAPACITY INT16_MAX

_Static_assert(offsetof(struct slab, lists) == sizeof(struct mcxt_context), "lists come first");
_Static_assert(sizeof(struct slab) <= 120 && sizeof(struct slab_block) <= 40,
               "a program may have thousands of small contexts");

#define FIRST_OFFSET ((uint32_t)sizeof(struct slab_block) + CHUNK_HEADER)

_Static_assert(FIRST_OFFSET % CHUNK_ALIGNMENT == 0, "the first chunk needs no padding");

static void *slab_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    (void)size, (void)alignment;
    return slab_alloc_fast((struct slab *)context);
}

static bool slab_is_empty(const struct block *block)
{
    return block->live == 0;
}

static size_t slab_chunk_space(const struct block *block)
{
    return slab_stride((const struct slab *)block->context);
}

static unsigned slab_choose_list(struct block *base)
{
    struct slab_block *block = (struct slab_block *)base;
    int32_t live = (int32_t)block_live(base);
    MCXT_ASSERT(live <= block->capacity);
    int32_t all_but_one = block->capacity - 1;
    int32_t half = block->capacity / 2;
    block->threshold = (int16_t)(live > all_but_one ? all_but_one : live > half ? half : 0);
    return live > all_but_one ? SLAB_FULL : live > half ? SLAB_FULLER : SLAB_EMPTIER;
}

static void file_or_cache(struct block *block)
{
    if (slab_is_empty(block))
        blocks_cache_empty(block);
    else
        block_file_on(block, slab_choose_list(block));
}

/* If the spare is one of the block's chunks, it goes back, or the block could never drain. */
void slab_refile(struct slab_block *block)
{
    MCXT_ASSERT((int32_t)block->base.live <= block->threshold);
    struct slab *slab = (struct slab *)block->base.context;
    size_t offset = (uintptr_t)slab->spare - (uintptr_t)block;
    if (offset <= block->base.size) {
        slab->spare = NULL;
        slab_push(block, (uint32_t)offset);
    }
    file_or_cache(&block->base);
}

static void slab_flush(struct mcxt_context *context)
{
    struct slab *slab = (struct slab *)context;
    if (!slab->spare)
        return;
    char *chunk = slab_take_spare(slab);
    uint64_t word = chunk_word(chunk);
    struct block *block = chunk_block(chunk, word);
    if (slab_push((struct slab_block *)block, word_distance(word)))
        file_or_cache(block);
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
    ((struct slab_block *)block)->first_free = FIRST_OFFSET | SLAB_UNUSED;
}

/* A block ends with its last chunk.  If the source refuses it, we ask for half as many chunks. */
static struct block *slab_new_block(struct mcxt_context *context, size_t request, size_t alignment)
{
    struct slab *slab = (struct slab *)context;
    (void)request, (void)alignment;
    size_t header = sizeof(struct slab_block), stride = slab_stride(slab);
    size_t size = context_next_block_size(&slab->base, header + stride);
    size_t capacity = min_size((uint32_t)(size - header) / (uint32_t)stride, MAX_CAPACITY);
    struct block *block = block_acquire(&slab->base, header + capacity * stride);
    while (!block && (capacity /= 2) > 0)
        block = block_acquire(&slab->base, header + capacity * stride);
    if (block) {
        ((struct slab_block *)block)->capacity = (uint16_t)capacity;
        slab_format(block);
    }
    return block;
}

/* Counts a freelist.  Returns the offset of the first unused chunk, or 0 if the list is corrupt. */
static uint32_t follow_freelist(const struct slab_block *block, uint32_t stride, uint32_t *count)
{
    for (uint32_t link = block->first_free; *count <= block->capacity; ++*count) {
        uint32_t from_first = (link & ~SLAB_UNUSED) - FIRST_OFFSET;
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
    uint32_t stride = slab_stride(slab), listed = 0, live = 0;
    if (sizeof *block + (size_t)block->capacity * stride != base->size)
        return walk->complain(walk, "a block header was overwritten", block);
    uint32_t end = follow_freelist(block, stride, &listed);
    if (!end)
        return walk->complain(walk, "a list of free chunks is broken", block);
    for (uint32_t offset = FIRST_OFFSET; offset < end; offset += stride) {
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
    if (live != base->live || live + listed != (end - FIRST_OFFSET) / stride)
        walk->complain(walk, "a block miscounts its live chunks", block);
}

static void slab_open_current(struct mcxt_context *context)
{
    struct slab_block *block = (struct slab_block *)context->current;
    if (block)
        block->threshold = -1;
}

const struct context_methods slab_methods = {
    .list_count = SLAB_LISTS,
    .alloc_current = slab_alloc_current,
    .find_block = slab_find_block,
    .new_block = slab_new_block,
    .open_current = slab_open_current,
    .choose_list = slab_choose_list,
    .name = "slab",
    .context_size = sizeof(struct slab),
    .block_header_size = sizeof(struct block),
    .has_fixed_size = true,
    .alloc = blocks_alloc,
    .free = slab_free,
    .is_empty = slab_is_empty,
    .chunk_space = slab_chunk_space,
    .flush = slab_flush,
    .format = slab_format,
    .walk = slab_walk,
};
