/* The shim's allocator, for entry points other than glibc's family. */
#ifndef MCXT_DISPATCH_H
#define MCXT_DISPATCH_H

#include "compiler.h"

/* As memalign(), then zeroed on request.  `alignment` is a power of two. */
void *shim_allocate(size_t size, size_t alignment, bool zeroed);

/* Whether the pointer is in a context or in the private jemalloc. */
bool shim_owns(const void *pointer);

/* As free(), realloc() and malloc_usable_size(), whoever else defines those names. */
void shim_free(void *pointer);
void *shim_reallocate(void *pointer, size_t size);
size_t shim_usable_size(void *pointer);

#endif
