/* The allocator that the program would have used without the shim. */
#ifndef MCXT_SYSTEM_H
#define MCXT_SYSTEM_H

#include <malloc.h>
#include <stdio.h>

#include "compiler.h"

/* Each behaves as its namesake does, errno included, and works from the first malloc on. */
void *system_malloc(size_t size);
void *system_calloc(size_t count, size_t size);
void *system_memalign(size_t alignment, size_t size);
void *system_realloc(void *pointer, size_t size);
void system_free(void *pointer);
size_t system_usable_size(void *pointer);

int system_malloc_trim(size_t pad);
int system_mallopt(int parameter, int value);
struct mallinfo2 system_mallinfo2(void);
void system_malloc_stats(void);
int system_malloc_info(int options, FILE *stream);

#endif
