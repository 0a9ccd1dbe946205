/* Giving chunks back to their blocks. */
#ifndef MCXT_FLUSH_H
#define MCXT_FLUSH_H

#include "pages/span.h"

/*
 * Frees up to BATCH_MAX chunks of any blocks, with one lock for each shard among them.  Returns the
 * bytes of the pages that this is seen to empty.  Overwrites `chunks`, and needs the gate.
 */
size_t flush_chunks(void **chunks, unsigned count);

/* Resizes a live chunk where it is, if its type and its neighbours allow.  Needs the gate. */
bool flush_resize(struct span *span, void *chunk, size_t size);

#endif
