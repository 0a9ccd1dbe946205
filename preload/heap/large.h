/*
 * Chunks with a span to themselves, which start in its first page.  Each call passes the gate by
 * itself.
 */
#ifndef MCXT_LARGE_H
#define MCXT_LARGE_H

#include "heap/heap.h"

MCXT_FAST char *large_chunk(const struct span *span)
{
    return span->start + span->chunk_offset;
}

MCXT_FAST size_t large_usable_size(const struct span *span)
{
    return span->size - span->chunk_offset;
}

/* The request's size may be any.  With an alignment of a page, the chunk starts its span. */
enum heap_result large_allocate(const struct heap_request *request, void **chunk);

/* For a thread that the gate has refused.  The chunk is zeroed.  NULL if out of memory. */
void *large_allocate_standalone(size_t size, size_t alignment);

/* Stops the program unless `pointer` is the span's chunk.  For any span that is not a block's. */
void large_verify(const struct span *span, const void *pointer);

/* False if refused. */
bool large_free(struct span *span);

/* How much of a chunk may be spare, for it to grow into or since it shrank. */
size_t large_spare_room(size_t usable);

/* Returns the chunk's address, or NULL if it will have to be copied. */
void *large_resize(struct span *span, size_t size);

#endif
