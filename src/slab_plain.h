/*
 * slab, over a plain source: chunks of one size, each with a header.
 *
 * A block's list of free chunks runs through their headers.  So it costs no memory, and a free
 * never writes to the chunk itself.
 */
#ifndef MCXT_SLAB_PLAIN_H
#define MCXT_SLAB_PLAIN_H

#include "context.h"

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
    char *spare; /* see slab_keep_spare() */
};

struct slab_block {
    struct block base;
    uint16_t capacity;
    int16_t threshold;     /* the block changes list when `live` falls to this; -1 while current */
    uint32_t first_vacant; /* a link */
};

/* A link is a chunk's offset.  With this bit it is the last: none from there on has been used. */
#define SLAB_UNUSED 1U

extern const struct context_methods slab_methods;

/* Call after context_init(). */
void slab_set_chunk_size(struct slab *slab, size_t size);

MCXT_FAST uint32_t slab_stride(const struct slab *slab)
{
    return context_round(&slab->base, slab->base.chunk_limit + CHUNK_HEADER);
}

/* From the current block of a plain context, or NULL. */
MCXT_FAST void *slab_take_plain(struct slab *slab)
{
    struct slab_block *block = (struct slab_block *)slab->base.current;
    if (unlikely(!block || block->base.live == block->capacity))
        return NULL;
    uint32_t link = block->first_vacant, offset = link & ~SLAB_UNUSED;
    char *chunk = (char *)block + offset;
    if (link & SLAB_UNUSED) {
        block->first_vacant = link + slab_stride(slab);
    } else {
        uint64_t word = chunk_word(chunk);
        if (unlikely((uint32_t)word != (METHOD_SLAB | CHUNK_FREE)))
            context_fault("a chunk header was overwritten", chunk);
        block->first_vacant = word_distance(word);
    }
    chunk_set_word(chunk, word_make(METHOD_SLAB, 0, offset));
    block->base.live++;
    return chunk;
}

/* True if the block now belongs on another list. */
MCXT_FAST bool slab_give_plain(struct slab_block *block, uint32_t offset)
{
    chunk_set_word((char *)block + offset,
                   word_make(METHOD_SLAB | CHUNK_FREE, 0, block->first_vacant));
    block->first_vacant = offset;
    return (int32_t)--block->base.live <= block->threshold;
}

/*
 * A free into a full block, and the allocation that follows, would move that block from list to
 * list and back.  So one chunk may wait in the context, still live to its block.  It has to be
 * from the current block or a full one, which are those that would be refilled first anyway.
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
    slab->spare = NULL;
    chunk_set_word(chunk, chunk_word(chunk) & ~(uint64_t)CHUNK_FREE);
    return chunk;
}

#endif
