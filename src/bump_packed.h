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

/*
 * A slab's block can become one of these while another thread is inspecting a chunk in it.  So this
 * leaves alone all that slab_inspect() reads.
 */
struct packed_bump_block {
    struct block base;
    uint32_t slab_capacity;
    int32_t threshold;    /* the block is worth another pass when `live` falls to this */
    uint32_t passed_over; /* free bytes that the last pass had no use for */
    uint64_t *marks;      /* right after this struct, unless the block was a slab's */
};

extern const struct context_methods packed_bump_methods;

static inline size_t bump_marks_size(size_t block_size)
{
    return block_size / BUMP_GRANULE / 8;
}

MCXT_FAST uint64_t bump_word(const struct packed_bump_block *block, uint32_t granule)
{
    return SHARED_LOAD(block->marks[granule / 64]);
}

/* The method, for a caller that wants it inline.  A block's last granule is never marked. */
MCXT_FAST struct chunk_info bump_inspect(const struct block *base, uint64_t word, uint32_t offset)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    (void)word;
    uint32_t first = offset / BUMP_GRANULE, last = first;
    uint64_t marks = bump_word(block, first), before = marks << 1;
    if (unlikely(first % 64 == 0) && first > 0)
        before = bump_word(block, first - 1) >> 63;
    if (unlikely(offset % BUMP_GRANULE != 0 || before >> first % 64 & 1))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    uint64_t clear = ~marks >> first % 64;
    while (unlikely(!clear)) {
        last = (last | 63) + 1;
        clear = ~bump_word(block, last);
    }
    last += lowest_bit(clear);
    if (unlikely(last == first))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, (last + 1 - first) * BUMP_GRANULE};
}

/* Sets or clears all the bits of a chunk but its last.  A neighbour may be being split. */
MCXT_FAST void bump_flip_marks(struct packed_bump_block *block, uint32_t offset, uint32_t size)
{
    uint32_t first = offset / BUMP_GRANULE % 64, count = size / BUMP_GRANULE - 1;
    uint64_t *word = &block->marks[offset / BUMP_GRANULE / 64];
    for (; unlikely(first + count > 64); count -= 64 - first, first = 0, word++)
        __atomic_fetch_xor(word, ~(uint64_t)0 << first, __ATOMIC_RELAXED);
    __atomic_fetch_xor(word, ~(uint64_t)0 >> (64 - count) % 64 << first, __ATOMIC_RELAXED);
}

/* The second half of `vacate`, for chunks whose marks have been cleared. */
MCXT_FAST bool bump_count_vacated(struct block *base, uint32_t bytes)
{
    block_set_live(base, base->live - bytes);
    return (int32_t)base->live <= ((struct packed_bump_block *)base)->threshold;
}

/*
 * Ends a chunk before `offset`, and makes the rest of it another.  Both parts need BUMP_MIN_PACKED.
 * The holder of the chunk may do this with no lock.
 */
MCXT_FAST void bump_split(uint64_t *marks, size_t offset)
{
    size_t last = offset / BUMP_GRANULE - 1;
    __atomic_fetch_and(&marks[last / 64], ~((uint64_t)1 << last % 64), __ATOMIC_RELAXED);
}

/*
 * Makes a slab's block, whose chunks have this word and at least BUMP_MIN_PACKED, into a bump's
 * with the same live chunks.  It keeps `marks`, which are zeroed.  The caller then moves it.
 */
void bump_convert(struct block *block, uint64_t slab_word, uint64_t *marks);

/* The marks that bump_convert() was given, or NULL. */
static inline uint64_t *bump_lent_marks(const struct block *base)
{
    const struct packed_bump_block *block = (const struct packed_bump_block *)base;
    return (const void *)block->marks == block + 1 ? NULL : block->marks;
}

#endif
