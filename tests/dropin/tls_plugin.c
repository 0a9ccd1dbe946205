#include "cases.h"

VISIBLE void *make(size_t size);

static __thread char calls[4096];

/* Filled with 1 only if this load of the plugin got fresh thread-local data. */
void *make(size_t size)
{
    return memset(malloc(size), ++calls[0], size);
}
