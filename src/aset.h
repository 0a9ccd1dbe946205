/*
 * aset: chunks of any size, with freed space merged and reused.
 *
 * A block is a run of chunks and holes, and then the top, which has not been cut yet.
 *
 * Invariant: no hole touches another hole or the top.  A hole ends with its size, and the
 * chunk after it has CHUNK_AFTER_HOLE, so a free finds both neighbours at once.  The inside
 * of a hole and all of the top are never read, so their pages can go back to the kernel.
 *
 * Sizes round only to the alignment.  Classes with a freelist each would be faster, but a
 * chunk that waits on a freelist pins its page and is of no use to any other size.
 */
#ifndef MCXT_ASET_H
#define MCXT_ASET_H

#include "context.h"

/* Blocks are listed by their largest hole: under 256 bytes, then one list to a doubling. */
#define ASET_LISTS 11

struct aset {
    struct mcxt_context base;
    struct block *lists[ASET_LISTS];
};

extern const struct context_methods aset_methods;

/* All block-local.  The first two are the methods, for callers that know the type. */
void *aset_carve(struct mcxt_context *context, size_t size, size_t alignment);
bool aset_vacate(struct block *block, uint64_t word, uint32_t offset);

/* Makes room for `size` bytes out of the free space after a live chunk, if there is enough. */
bool aset_extend(struct block *block, uint32_t offset, size_t size);

/* Cuts a live chunk down to `size` bytes.  Returns the rest as a chunk to free, or NULL. */
void *aset_split(struct block *block, uint32_t offset, size_t size);

#endif
