/*
 * slab, over a paged source: chunks of one size, packed with no headers.
 *
 * A packed block records its vacant chunks in a bitmap, not in a list through the chunks.  So a
 * free never writes to the chunk, an empty page holds nothing that would be missed, a
 * double free is seen, and there is no link for a stray write to redirect.  Chunks go out
 * lowest address first, which keeps a block's far pages untouched until they are needed.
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

struct packed_slab {
    struct mcxt_context base;
    struct block *lists[SLAB_LISTS];
    uint64_t *vacant; /* the cursor: a word of the current block's bitmap */
    char *chunks;     /* the chunk that the cursor's lowest bit stands for */
    uint32_t stride;  /* from one chunk to the next */
};

struct packed_slab_block {
    struct block base;
    uint16_t capacity;
    int16_t threshold; /* the block changes list when `live` falls to this; -1 while current */
    uint16_t withheld; /* free, but not marked vacant: see slab_withhold() */
    uint64_t vacant[];
};

extern const struct context_methods packed_slab_methods;

/* What the cursor points at while there is no current block.  Never written. */
extern uint64_t slab_no_vacancy;

/* Call after context_init(). */
void slab_set_chunk_size(struct packed_slab *slab, size_t size);

MCXT_FAST size_t slab_bitmap_words(size_t capacity)
{
    return (capacity + 63) / 64;
}

MCXT_FAST bool slab_can_take(const struct packed_slab *slab)
{
    return SHARED_LOAD(*slab->vacant) != 0;
}

/* Needs slab_can_take().  Writes no header. */
MCXT_FAST char *slab_take(struct packed_slab *slab)
{
    uint64_t *cursor = slab->vacant, vacant = *cursor;
    struct block *block = slab->base.current;
    char *chunk = slab->chunks + (size_t)(lowest_bit(vacant) * slab->stride);

    /* Nothing here reads the chunk, so the caller's first store would otherwise wait for it. */
    __builtin_prefetch(chunk, 1);
    SHARED_STORE(*cursor, vacant & (vacant - 1));
    SHARED_STORE(block->live, block->live + 1);
    return chunk;
}

/*
 * Stops handing out the chunks that overlap a range of a packed block, which must all be free;
 * or starts again.  The caller refiles the block if it is not current.  Meanwhile those chunks
 * pass for live ones.
 */
void slab_withhold(struct packed_slab_block *block, uint32_t start, uint32_t end, bool withhold);

/* Moves the cursor to a vacancy in the current block, if there is one.  Block-local. */
bool slab_advance(struct packed_slab *slab);

/* Finds the index of a packed chunk.  False if no chunk starts at `offset`. */
MCXT_FAST bool slab_packed_index(const struct packed_slab_block *block, uint64_t word,
                                 uint32_t offset, uint32_t *index)
{
    uint64_t product = (uint64_t)offset * word_distance(word);
    *index = (uint32_t)(product >> 32);
    return (uint32_t)product < word_distance(word) && *index < block->capacity;
}

MCXT_FAST bool slab_is_vacant(const struct packed_slab_block *block, uint32_t index)
{
    return SHARED_LOAD(block->vacant[index / 64]) >> index % 64 & 1;
}

MCXT_FAST struct chunk_info slab_inspect_packed(const struct packed_slab_block *block,
                                                uint64_t word, uint32_t offset)
{
    uint32_t index;
    if (unlikely(!slab_packed_index(block, word, offset, &index)))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    if (unlikely(slab_is_vacant(block, index)))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, word_value(word), 1};
}

MCXT_FAST void slab_give(struct packed_slab_block *block, uint32_t index)
{
    uint64_t *word = &block->vacant[index / 64];
    SHARED_STORE(*word, *word | (uint64_t)1 << index % 64);
}

#endif
