/*
 * Memory for a thread that the gate has refused: a mapping for each allocation, made and unmade
 * without any lock.  It is slow, and takes at least two pages, but is only ever needed for moments.
 */
#ifndef MCXT_STANDALONE_H
#define MCXT_STANDALONE_H

#include "pages/span.h"

/* A zeroed span with its range filled in, and the range zeroed too; or NULL. */
struct span *standalone_acquire(size_t size, size_t alignment);

void standalone_release(struct span *span);

#endif
