/*
 * Chunks that other threads have freed into a biased block, until someone may collect them.
 * ownership.c says when each of these may be called, and why that is safe.
 */
#ifndef MCXT_REMOTE_H
#define MCXT_REMOTE_H

#include "heap/chunk_ref.h"

/* What a new block's state needs on top, to record them.  May be 0. */
size_t remote_state_size(uint64_t word, size_t state_size);

/*
 * False, with nothing changed, if the caller must do more than this.  Without the heap's lock
 * that is so when the chunk may be the block's first or last; with it, only when it is the
 * last of a block that is not current.
 */
bool remote_add(struct span *span, void *pointer, bool locked);

/* Frees them all, and leaves the block on its list. */
void remote_collect(struct span *span);

/* Whether a live chunk may be one of them, and whether it is.  The second needs the lock. */
bool remote_may_have(const struct span *span, const void *pointer);
bool remote_has(const struct span *span, const void *pointer);

size_t remote_bytes(const struct span *span);

#endif
