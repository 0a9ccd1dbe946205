/* A wrapper of malloc, built and rewritten in many ways: see layouts.c. */
#include <stdlib.h>

void *wrapper_allocate(size_t size);

void *(*wrapper_malloc)(size_t) = malloc;

/* Makes the library take more memory than file, as most do. */
char wrapper_zeros[100000];

void *wrapper_allocate(size_t size)
{
#ifdef REALIGN
    _Alignas(128) void *volatile aligned;
    void *volatile variable[size % 2 + 1];
    aligned = variable[0] = wrapper_malloc(size);
    return variable[0] ? aligned : NULL;
#else
    void *volatile block = wrapper_malloc(size);
    return block;
#endif
}
