/*
 * bump, over a paged source: chunks of any size, laid down in order of birth, with no header.
 *
 * A packed block has a bit for each 16-byte granule, which costs 0.8%.  A live chunk has
 * all its bits set but the last, so it takes at least two granules and reads 1...10.  From that
 * come a chunk's size and whether a pointer is a chunk at all, so packed chunks can be freed,
 * and clearing their bits merges them with their free neighbours.  Once enough of a block is
 * free, the cursor goes through it again, from hole to hole.
 */
#ifndef MCXT_BUMP_PACKED_H
#define MCXT_BUMP_PACKED_H

#include "context.h"

#define BUMP_GRANULE CHUNK_ALIGNMENT
#define BUMP_MIN_PACKED (2 * BUMP_GRANULE)

enum packed_bump_list {
    BUMP_FULL = LIST_FULL,
    BUMP_ROOMY
};

#define BUMP_LISTS 2

struct packed_bump {
    struct mcxt_context base;
    struct block *lists[BUMP_LISTS];
    uint32_t next; /* the cursor: offsets of a free range in the current block's data */
    uint32_t end;
    char *data;
};

struct packed_bump_block {
    struct block base;
    int32_t threshold;    /* the block is worth another pass when `live` falls to this */
    uint32_t passed_over; /* free bytes that the last pass had no use for */
    uint64_t marks[];
};

extern const struct context_methods packed_bump_methods;

/* The live ones, in a packed block. */
size_t bump_count_chunks(const struct packed_bump_block *block);

MCXT_FAST uint32_t bump_packed_size(size_t size)
{
    return (uint32_t)max_size(align_up(size, BUMP_GRANULE), (size_t)BUMP_MIN_PACKED);
}

/* Sets or clears all the bits of a chunk but its last. */
MCXT_FAST void bump_flip_marks(struct packed_bump_block *block, uint32_t offset, uint32_t size)
{
    uint32_t first = offset / BUMP_GRANULE % 64, count = size / BUMP_GRANULE - 1;
    uint64_t *word = &block->marks[offset / BUMP_GRANULE / 64];
    for (; unlikely(first + count > 64); count -= 64 - first, first = 0, word++)
        SHARED_STORE(*word, *word ^ ~(uint64_t)0 << first);
    SHARED_STORE(*word, *word ^ ~(uint64_t)0 >> (64 - count) % 64 << first);
}

/* From the range at the cursor of a packed context, or NULL.  `size` is a bump_packed_size(). */
MCXT_FAST char *bump_take_packed(struct packed_bump *bump, uint32_t size)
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

MCXT_FAST bool bump_is_marked(const struct packed_bump_block *block, uint32_t granule)
{
    return SHARED_LOAD(block->marks[granule / 64]) >> granule % 64 & 1;
}

/* A block's last granule is never marked, so there is one. */
MCXT_FAST uint32_t bump_next_unmarked(const struct packed_bump_block *block, uint32_t granule)
{
    uint64_t clear = ~SHARED_LOAD(block->marks[granule / 64]) >> granule % 64;
    while (unlikely(!clear)) {
        granule = (granule | 63) + 1;
        clear = ~SHARED_LOAD(block->marks[granule / 64]);
    }
    return granule + lowest_bit(clear);
}

MCXT_FAST struct chunk_info bump_inspect_packed(const struct packed_bump_block *block,
                                                uint32_t offset)
{
    uint32_t first = offset / BUMP_GRANULE;
    if (unlikely(offset % BUMP_GRANULE != 0 || (first > 0 && bump_is_marked(block, first - 1))))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    uint32_t size = (bump_next_unmarked(block, first) + 1 - first) * BUMP_GRANULE;
    if (unlikely(size < BUMP_MIN_PACKED))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, size, size};
}

/* The vacate method, for a caller that has the chunk's size. */
MCXT_FAST bool bump_give(struct packed_bump_block *block, uint32_t offset, uint32_t size)
{
    bump_flip_marks(block, offset, size);
    return (int32_t)(block_live(&block->base) - size) <= block->threshold;
}

#endif
