/* The way of a malloc: entry point, call site, rules, arena, context. */
#ifndef MCXT_ALLOCATE_H
#define MCXT_ALLOCATE_H

#include "heap/heap.h"
#include "site/site_tree.h"

/* No object can be larger, and below this rounding cannot wrap. */
#define REQUEST_MAX ((size_t)PTRDIFF_MAX)

struct request {
    size_t size;
    size_t alignment; /* a power of two, at least CHUNK_ALIGNMENT */
    bool zeroed;
    struct frame frame;
};

/* Serves any request under any settings.  NULL sets errno. */
void *allocate_any(const struct request *request);

/* The same without MCXT_CHECK, which is built on it. */
void *allocate_unchecked(const struct request *request);

/* The rest of allocate().  The frame comes apart so that the call can be a jump. */
void *allocate_routed(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp);

/* The slab that can serve this size at once, or NULL. */
MCXT_FAST struct slab *ready_slab(size_t size)
{
    if (unlikely(size > SMALL_MAX))
        return NULL;
    struct slab *slab = fast_heap->direct[small_class(size)];
    return likely(slab && slab_can_take(slab)) ? slab : NULL;
}

MCXT_FAST void *allocate_from(size_t size, struct frame frame)
{
    return allocate_routed(size, frame.pc, frame.sp, frame.fp);
}

#endif
