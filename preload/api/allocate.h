/* The way of a malloc. */
#ifndef MCXT_ALLOCATE_H
#define MCXT_ALLOCATE_H

#include "heap/thread_cache.h"

/* No object can be larger, and below this rounding cannot wrap. */
#define REQUEST_MAX ((size_t)PTRDIFF_MAX)

struct request {
    size_t size;
    size_t alignment; /* a power of two, at least CHUNK_ALIGNMENT */
    bool zeroed;
    size_t room_to_grow; /* beyond `size`, for realloc */
    struct frame frame;
};

/* Serves any request.  NULL sets errno. */
void *allocate_request(const struct request *request);

/*
 * The same for a request that has only a size.  The frame comes apart, so the call can be a jump.
 */
void *allocate_size(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp);

/* Sets errno, and returns NULL. */
MCXT_COLD void *out_of_memory(void);

#endif
