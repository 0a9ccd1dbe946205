/*
 * The shim's private jemalloc, started on first use.
 *
 * All that may take its locks needs the gate, which leaves out jemalloc_owns() and
 * jemalloc_usable_size().  Nothing here changes errno.  In a build without jemalloc it owns
 * nothing, and jemalloc_allocate() returns NULL.
 */
#ifndef MCXT_JEMALLOC_H
#define MCXT_JEMALLOC_H

#include "compiler.h"

bool jemalloc_is_built_in(void);

/* Any size, 0 included.  `alignment` is a power of two, at least 16. */
void *jemalloc_allocate(size_t size, size_t alignment, bool zeroed);

/* After a NULL: whether it is for good, since jemalloc is absent or cannot start here. */
bool jemalloc_is_unusable(void);

/* Decided by address alone, without a lock.  The three below need it to be true. */
bool jemalloc_owns(const void *pointer);
void jemalloc_free(void *pointer);
void *jemalloc_reallocate(void *pointer, size_t size); /* size > 0 */
size_t jemalloc_usable_size(const void *pointer);

struct jemalloc_usage {
    size_t live_bytes;
    size_t held_bytes;
};

/* None of the rest starts jemalloc. */
struct jemalloc_usage jemalloc_usage(void);
bool jemalloc_trim(void); /* true if it returned memory */

/*
 * Called from the shim's own fork handlers: jemalloc registers none.  The second is for the child.
 */
void jemalloc_before_fork(void);
void jemalloc_after_fork(void);

#endif
