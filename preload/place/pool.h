/*
 * Memory for settings, which last as long as the process.  They are copied here because a
 * program that sets its title writes over its environment.
 */
#ifndef MCXT_POOL_H
#define MCXT_POOL_H

#include "base/slice.h"

#include <string.h>

/* Zeroed and aligned for a pointer, or NULL.  Pages cost nothing until they are touched. */
void *pool_allocate(size_t size);

static inline char *pool_copy(struct slice slice)
{
    char *copy = pool_allocate(slice_length(slice) + 1);
    return copy == NULL ? NULL : memcpy(copy, slice.start, slice_length(slice));
}

#endif
