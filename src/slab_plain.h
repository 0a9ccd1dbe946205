/*
 * slab, over a plain source: chunks of one size, each with a header.
 *
 * A block's freelist runs through their headers.  So it costs no memory, and a free
 * never writes to the chunk itself.
 */
#ifndef MCXT_SLAB_PLAIN_H
#define MCXT_SLAB_PLAIN_H

#include "context_plain.h"

/* The fuller blocks are refilled first, which gives the emptier ones the chance to drain. */
enum slab_list {
    SLAB_FULL = LIST_FULL,
    SLAB_FULLER,
    SLAB_EMPTIER
};

#define SLAB_LISTS (3 + EMPTY_LISTS)

struct slab {
    struct mcxt_context base;
    struct block *lists[SLAB_LISTS];
    char *spare; /* one cached chunk, or NULL: see slab_keep_spare() */
};

struct slab_block {
    struct block base;
    uint16_t capacity;
    int16_t threshold;   /* the block changes list when `live` falls to this; -1 while current */
    uint32_t first_free; /* the first link of the freelist */
};

/*
 * A link of the freelist is a chunk's offset.  The last link has this bit set, and gives the first
 * chunk that has never been used.  So a new block's chunks need not be touched to list them.
 */
#define SLAB_UNUSED 1U

extern const struct context_methods slab_methods;

/* From one chunk to the next.  A slab's `chunk_limit` is the size of its chunks. */
MCXT_FAST uint32_t slab_stride(const struct slab *slab)
{
    return context_round(&slab->base, slab->base.chunk_limit + CHUNK_HEADER);
}

/* A chunk from the current block, or NULL. */
MCXT_FAST void *slab_pop(struct slab *slab)
{
    struct slab_block *block = (struct slab_block *)slab->base.current;
    if (unlikely(!block || block->base.live == block->capacity))
        return NULL;
    uint32_t link = block->first_free, offset = link & ~SLAB_UNUSED;
    char *chunk = (char *)block + offset;
    if (link & SLAB_UNUSED) {
        block->first_free = link + slab_stride(slab);
    } else {
        uint64_t word = chunk_word(chunk);
        if (unlikely((uint32_t)word != (METHOD_SLAB | CHUNK_FREE)))
            context_fault("a chunk header was overwritten", chunk);
        block->first_free = word_distance(word);
    }
    MCXT_ASSERT(block->threshold < 0 && block->base.live < block->capacity);
    chunk_set_word(chunk, word_make(METHOD_SLAB, 0, offset));
    block->base.live++;
    return chunk;
}

/* Frees a chunk into its block.  True if the block now belongs on another list. */
MCXT_FAST bool slab_push(struct slab_block *block, uint32_t offset)
{
    MCXT_ASSERT(block->base.live > 0 && offset <= block->base.size);
    chunk_set_word((char *)block + offset,
                   word_make(METHOD_SLAB | CHUNK_FREE, 0, block->first_free));
    block->first_free = offset;
    return (int32_t)--block->base.live <= block->threshold;
}

/*
 * A free into a full block, and the allocation that follows, would move that block to another list
 * and back.  So the context caches one freed chunk, the spare, which its block still counts as
 * live.  Only a chunk of the current block or of a full one qualifies, since those blocks would be
 * refilled first anyway.
 */
MCXT_FAST bool slab_keep_spare(struct slab_block *block, void *chunk, uint64_t word)
{
    struct slab *slab = (struct slab *)block->base.context;
    if (slab->spare || !((block->threshold < 0) | (block->base.live == block->capacity)))
        return false;
    chunk_set_word(chunk, word | CHUNK_FREE);
    slab->spare = chunk;
    return true;
}

MCXT_FAST void *slab_take_spare(struct slab *slab)
{
    char *chunk = slab->spare;
    MCXT_ASSERT(chunk);
    slab->spare = NULL;
    chunk_set_word(chunk, chunk_word(chunk) & ~(uint64_t)CHUNK_FREE);
    return chunk;
}

/* The spare or a chunk of the current block, or NULL. */
MCXT_FAST void *slab_alloc_fast(struct slab *slab)
{
    return slab->spare ? slab_take_spare(slab) : slab_pop(slab);
}

/* Moves a block that has reached its threshold to another list. */
void slab_refile(struct slab_block *block);

/* The free method. */
MCXT_FAST void slab_free(struct block *base, void *chunk, uint64_t word)
{
    struct slab_block *block = (struct slab_block *)base;
    if (!slab_keep_spare(block, chunk, word) && unlikely(slab_push(block, word_distance(word))))
        slab_refile(block);
}

#endif
