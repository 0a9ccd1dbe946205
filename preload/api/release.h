/* The way of a free. */
#ifndef MCXT_RELEASE_H
#define MCXT_RELEASE_H

#include "heap/heap.h"

/* Frees any pointer that the inline path has missed. */
void release_pointer(void *pointer, uintptr_t caller);

MCXT_FAST void release(void *pointer)
{
    struct thread_cache *cache = inline_cache;
    if (likely(cache_put_small(cache, pointer)))
        heap_count_frees(cache, 1);
    else
        release_pointer(pointer, (uintptr_t)__builtin_return_address(0));
}

/* Frees whatever had to wait because the gate refused it, if that is now open. */
void release_deferred(void);

/* Frees all that MCXT_CHECK is holding back. */
void release_quarantine(void);

/* The same way leads to a pointer's owner and size, whoever else defines malloc_usable_size(). */
bool shim_owns(const void *pointer);
size_t shim_usable_size(void *pointer);

#endif
