/*
 * Memory for settings, which last as long as the process.  They are copied here because a
 * program that sets its title writes over its environment.
 */
#ifndef MCXT_POOL_H
#define MCXT_POOL_H

#include "settings/span.h"

#include <string.h>

/* Zeroed and aligned for a pointer, or NULL.  Pages cost nothing until they are touched. */
void *pool_allocate(size_t size);

static inline char *pool_copy(struct span span)
{
    char *copy = pool_allocate(span_length(span) + 1);
    return copy == NULL ? NULL : memcpy(copy, span.start, span_length(span));
}

#endif
