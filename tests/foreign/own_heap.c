/* A malloc that comes before the shim and never calls it, as a program's own does. */
#include <stdlib.h>

#include "compiler.h"

MCXT_EXPORT unsigned long interposed_calls;

MCXT_EXPORT void *malloc(size_t size)
{
    static _Alignas(16) char heap[MIB];
    static size_t used;
    interposed_calls++;
    if (size > sizeof heap - used)
        return NULL;
    char *block = heap + used;
    used += align_up(size, 16);
    return block;
}

MCXT_EXPORT void free(void *pointer)
{
    (void)pointer;
    interposed_calls++;
}
