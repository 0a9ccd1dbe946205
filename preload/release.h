/* The way of a free: address, header word, method ID, and then a context or another allocator. */
#ifndef MCXT_RELEASE_H
#define MCXT_RELEASE_H

#include "heap/ownership.h"

/* Frees any pointer under any settings.  `span` is what the address map has for it. */
void release_any(void *pointer, struct span *span);

/* The same without MCXT_CHECK, which is built on it.  The pointer is not NULL. */
void release_unchecked(void *pointer, struct span *span);

/* The same way, for a pointer's size. */
size_t usable_size_unchecked(void *pointer, const struct span *span);

/* Whose a pointer outside the address map is: the private jemalloc's, or else the system's. */
bool foreign_is_jemallocs(const void *pointer);

/* False, with nothing changed, if there is anything more to this free than a bit and a count. */
MCXT_FAST bool release_to_slab(struct span *span, const char *pointer)
{
    struct slab_block *block = (struct slab_block *)span_packed_block(span);
    uint32_t live = block_live(&block->base) - 1, index;
    if (unlikely((int32_t)live <= span->watch ||
                 !slab_packed_index(block, span->word, (uint32_t)(pointer - span->start), &index) ||
                 !slab_give(block, index)))
        return false;
    block_set_live(&block->base, live);
    return true;
}

MCXT_FAST void release(void *pointer)
{
    struct span *span = address_map_get(pointer);
    if (unlikely(!span || !span_is_biased_to(span, fast_heap)))
        release_any(pointer, span);
    else if (unlikely(word_method(span->word) != METHOD_SLAB || !release_to_slab(span, pointer)))
        block_free_biased(span, pointer);
}

#endif
