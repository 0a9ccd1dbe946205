/*
 * A jemalloc that is loaded but is not the system allocator, because it came as the dependency of
 * a library and so stands behind libc.  The library's mallctl() reaches it, but the library's
 * mallocx() reaches the shim, and has to be passed on.
 */
#ifndef MCXT_LIBRARY_JEMALLOC_H
#define MCXT_LIBRARY_JEMALLOC_H

#include "foreign/extended_calls.h"

/* Its calls, or NULL if there is none.  `flags` are those of the mallocx() that wants to know. */
const struct extended_calls *library_jemalloc_find(int flags);

/* Its calls if it made this block, or else NULL. */
const struct extended_calls *library_jemalloc_of(const void *pointer);

/* To be called when a library is about to be loaded. */
void library_jemalloc_may_arrive(void);

#endif
