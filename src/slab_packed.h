/*
 * slab, over a paged source: chunks of one size, packed with no headers.
 *
 * A packed block records its vacant chunks in a bitmap, not in a list through the chunks.  So an
 * empty page holds nothing that would be missed, a double free is seen, and there is no link for a
 * stray write to redirect.  Chunks go out lowest address first, which keeps a block's far pages
 * untouched until they are needed.
 *
 * The word that packed chunks share has their size as its value and, as its distance, a
 * reciprocal that turns an offset into an index without dividing.
 */
#ifndef MCXT_SLAB_PACKED_H
#define MCXT_SLAB_PACKED_H

#include "context.h"

/* The fuller blocks are refilled first, which gives the emptier ones the chance to drain. */
enum packed_slab_list {
    SLAB_FULL = LIST_FULL,
    SLAB_FULLER,
    SLAB_EMPTIER
};

#define SLAB_LISTS 3

/* Up to these, the reciprocal is exact for every offset in a block. */
#define SLAB_MAX_PACKED_CHUNK (16 * KIB)
#define SLAB_MAX_PACKED_BLOCK (128 * KIB)

/* The chunks' size is the context's `chunk_limit`, a multiple of CHUNK_ALIGNMENT. */
struct packed_slab {
    struct mcxt_context base;
    struct block *lists[SLAB_LISTS];
};

struct packed_slab_block {
    struct block base;
    uint32_t capacity;
    int32_t threshold; /* the block changes list when `live` falls to this; -1 while current */
    char spare[16];    /* for the bump's block that this may become */
    uint64_t vacant[];
};

extern const struct context_methods packed_slab_methods;

static inline uint32_t slab_reciprocal(size_t chunk_size)
{
    return (uint32_t)(UINT32_MAX / chunk_size + 1);
}

/* Whether `offset` is a multiple of the size that has this reciprocal. */
MCXT_FAST bool slab_is_multiple(uint32_t offset, uint32_t reciprocal)
{
    return offset * reciprocal < reciprocal;
}

MCXT_FAST uint32_t slab_index(uint32_t offset, uint32_t reciprocal)
{
    return (uint32_t)((uint64_t)offset * reciprocal >> 32);
}

/* The method, for a caller that wants it inline. */
MCXT_FAST struct chunk_info slab_inspect(const struct block *base, uint64_t word, uint32_t offset)
{
    const struct packed_slab_block *block = (const struct packed_slab_block *)base;
    uint32_t index = slab_index(offset, word_distance(word));
    if (unlikely(!slab_is_multiple(offset, word_distance(word)) || index >= block->capacity))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    if (unlikely(SHARED_LOAD(block->vacant[index / 64]) >> index % 64 & 1))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, word_value(word)};
}

/*
 * The first half of `vacate`, for the addresses of some chunks of the block whose data is at
 * `start`.  Returns NULL, or the first that is not a live chunk's.
 */
MCXT_FAST const uintptr_t *slab_mark_vacant(struct block *base, uint64_t word, const char *start,
                                            const uintptr_t *chunk, const uintptr_t *end)
{
    struct packed_slab_block *block = (struct packed_slab_block *)base;
    size_t capacity = block->capacity;
    for (; chunk < end; chunk++) {
        size_t index = slab_index((uint32_t)(*chunk - (uintptr_t)start), word_distance(word));
        if (unlikely(index >= capacity || block->vacant[index / 64] >> index % 64 & 1))
            return chunk;
        SHARED_STORE(block->vacant[index / 64],
                     block->vacant[index / 64] | (uint64_t)1 << index % 64);
    }
    return NULL;
}

/* The second half, once for them all.  True if the block must change lists. */
MCXT_FAST bool slab_count_vacated(struct block *base, uint32_t bytes)
{
    uint32_t live = base->live - bytes;
    block_set_live(base, live);
    return (int32_t)live <= ((struct packed_slab_block *)base)->threshold;
}

#endif
