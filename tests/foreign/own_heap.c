/* A malloc that comes before the shim and never calls it, as a program's own does. */
#include <stdlib.h>

#include "compiler.h"

MCXT_EXPORT unsigned long interposed_calls;

static _Alignas(16) char heap[MIB];

MCXT_EXPORT void *malloc(size_t size)
{
    static size_t used;
    interposed_calls++;
    if (size > sizeof heap - used)
        return NULL;
    char *block = heap + used;
    used += align_up(size, 16);
    return block;
}

/* The heap is never reused, so it is still zero. */
MCXT_EXPORT void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

MCXT_EXPORT void free(void *pointer)
{
    if (pointer && (uintptr_t)pointer - (uintptr_t)heap >= sizeof heap)
        abort();
    interposed_calls++;
}
