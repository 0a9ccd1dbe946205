/* The way of a realloc. */
#ifndef MCXT_RESIZE_H
#define MCXT_RESIZE_H

#include "compiler.h"

/* As realloc() of a pointer that is not NULL.  The rest is the caller's frame. */
void *resize(void *pointer, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp);

/* For a pointer that another allocator made, which stays with it.  `size` is not 0. */
void *resize_foreign(void *pointer, size_t size);

#endif
