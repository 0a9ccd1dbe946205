/* Turns a mimalloc that was built without MI_OVERRIDE, and so has no malloc, into a preload. */
#include <malloc.h>
#include <stdlib.h>

/* Declared here so that the file can be linted where mimalloc is not installed. */
#define FORWARD(type, name, parameters, ...)                                                       \
    type mi_##name parameters;                                                                     \
    type name parameters                                                                           \
    {                                                                                              \
        return mi_##name(__VA_ARGS__);                                                             \
    }

FORWARD(void *, malloc, (size_t size), size)
FORWARD(void *, calloc, (size_t count, size_t size), count, size)
FORWARD(void *, realloc, (void *block, size_t size), block, size)
FORWARD(void *, memalign, (size_t align, size_t size), align, size)
FORWARD(void *, aligned_alloc, (size_t align, size_t size), align, size)
FORWARD(int, posix_memalign, (void **out, size_t align, size_t size), out, align, size)
FORWARD(void *, valloc, (size_t size), size)
FORWARD(void *, pvalloc, (size_t size), size)

void mi_free(void *block);
size_t mi_usable_size(const void *block);

void free(void *block)
{
    mi_free(block);
}

size_t malloc_usable_size(void *block)
{
    return mi_usable_size(block);
}
