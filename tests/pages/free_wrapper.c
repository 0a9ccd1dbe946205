/* A library that wraps free(), as a tracer does. */
#include <stdlib.h>

__attribute__((visibility("default"))) void (*next_free)(void *);

static volatile size_t calls;

/* It counts afterwards, so that the call returns here. */
__attribute__((visibility("default"))) void free(void *pointer)
{
    next_free(pointer);
    calls++;
}
