/* The way of a free: address, header word, method ID, and then a context or another allocator. */
#ifndef MCXT_RELEASE_H
#define MCXT_RELEASE_H

#include "heap/ownership.h"
#include "heap/shelf.h"

/* Frees any pointer under any settings.  `span` is what the address map has for it. */
void release_any(void *pointer, struct span *span);

/* The same without the ledger, which is built on it.  From here on the pointer is not NULL. */
void release_by_settings(void *pointer, struct span *span);

/* And without MCXT_CHECK, likewise. */
void release_unchecked(void *pointer, struct span *span);

/* The same way, for a pointer's size. */
size_t usable_size_unchecked(void *pointer, const struct span *span);

/* Whose a pointer outside the address map is: the private jemalloc's, or else the system's. */
bool foreign_is_jemallocs(const void *pointer);

/* False, with nothing changed, if the pointer is suspect or the block has to be looked at. */
MCXT_FAST bool release_to_slab(const struct heap *heap, struct span *span, char *pointer)
{
    struct packed_slab_block *block = span_slab_block(span);
    uint32_t index;
    if (unlikely(!slab_packed_index(block, span->word, (uint32_t)(pointer - span->start), &index) ||
                 slab_is_vacant(block, index)))
        return false;

    struct shelf *shelf = heap->shelves[span->shelf_class];
    if (shelf && unlikely(chunk_is_shelved(pointer)))
        return false;
    if (shelf && likely(shelf->count < SHELF_CAPACITY)) {
        shelf_put(shelf, pointer);
        return true;
    }
    uint32_t live = block_live(&block->base) - 1;
    if (unlikely((int32_t)live <= span->watch))
        return false;
    slab_give(block, index);
    block_set_live(&block->base, live);
    return true;
}

/* False, with nothing done, unless the block is biased to `heap`. */
MCXT_FAST bool release_at_once(const struct heap *heap, void *pointer, struct span *span)
{
    if (unlikely(!span || !span_is_biased_to(span, heap)))
        return false;
    if (unlikely(word_method(span->word) != METHOD_SLAB || !release_to_slab(heap, span, pointer)))
        block_free_or_rack(span, pointer);
    return true;
}

MCXT_FAST void release(void *pointer)
{
    struct span *span = address_map_get(pointer);
    if (unlikely(!release_at_once(fast_heap, pointer, span)))
        release_any(pointer, span);
}

#endif
