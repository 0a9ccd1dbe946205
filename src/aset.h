/*
 * aset: chunks of any size, with freed space merged and reused.
 *
 * A block is a run of chunks and holes.  A paged one ends with the top, which has not been cut yet.
 *
 * Invariant: no hole touches another hole or the top.  A hole ends with its size, and the
 * chunk after it has CHUNK_AFTER_HOLE, so a free finds both neighbours at once.  The inside
 * of a hole and all of the top are never read, so their pages can go back to the kernel.
 *
 * Sizes round only to the alignment.  Classes with a freelist each are faster, but a chunk that
 * waits on one pins its page.  So only a plain context has them: see aset_plain.h.
 */
#ifndef MCXT_ASET_H
#define MCXT_ASET_H

#include "context.h"

/* Blocks are listed by their largest hole, with this many lists to a doubling. */
#define ASET_STEPS_LOG2 (SOURCE_IS_PAGED ? 2 : 0)
#define ASET_STEPS (1U << ASET_STEPS_LOG2)
#define ASET_HOLE_LISTS (SOURCE_IS_PAGED ? 38 : 8)
#define ASET_LISTS (ASET_HOLE_LISTS + EMPTY_LISTS)

struct aset {
    struct mcxt_context base;
    struct block *lists[ASET_LISTS];

    /* Only a plain context uses the rest: see aset_plain.h. */
    uint32_t next; /* the cursor: a range of the current block, live to the block but not yet cut */
    uint32_t end;
    void **freelists;      /* the first cached chunk of each size class */
    uint32_t direct_frees; /* small frees that were merged for lack of freelists */
};

extern const struct context_methods aset_methods;

/* All block-local.  The first two are the methods, for callers that know the type. */
void *aset_alloc_current(struct mcxt_context *context, size_t size, size_t alignment);
bool aset_vacate(struct block *block, uint64_t word, uint32_t offset);

/* Makes room for `size` bytes out of the free space after a live chunk, if there is enough. */
bool aset_extend(struct block *block, uint32_t offset, size_t size);

/* Cuts a live chunk down to `size` bytes.  Returns the rest as a chunk to free, or NULL. */
void *aset_split(struct block *block, uint32_t offset, size_t size);

/* Whether a paged aset, which has a current block, can serve the batch without using a top. */
struct batch;
bool aset_has_hole(struct mcxt_context *context, const struct batch *batch);

/* The rest is for plain blocks. */

/* Points the cursor at a whole hole of the current block that `size` bytes can be cut from. */
bool aset_open_cursor(struct aset *aset, uint32_t size);

/* Makes a hole of what is left of it. */
void aset_close_cursor(struct aset *aset);

/* Not for a block with a cursor in it. */
bool aset_block_is_empty(const struct block *block);

#endif
