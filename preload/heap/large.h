/* Chunks with a span to themselves.  They belong to no thread, and start on a page. */
#ifndef MCXT_LARGE_H
#define MCXT_LARGE_H

#include "heap/arena.h"
#include "pages/span.h"

/* NULL sets errno. */
void *large_allocate(struct arena *arena, size_t size, bool zeroed);

/* Stops the program unless `pointer` is the span's chunk.  For any span that is not a block's. */
void large_verify(const struct span *span, const void *pointer);

void large_free(struct span *span);

/* Returns the chunk's address, or NULL if it will have to be copied. */
void *large_resize(struct span *span, size_t size);

#endif
