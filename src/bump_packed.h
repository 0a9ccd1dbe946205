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

#endif
