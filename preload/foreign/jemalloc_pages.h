/* The private jemalloc's address space: all that it has mapped, to the page. */
#ifndef MCXT_JEMALLOC_PAGES_H
#define MCXT_JEMALLOC_PAGES_H

#include "compiler.h"

/*
 * These take a lock of their own.  Call them with a shard locked, which keeps them apart from
 * fork().
 */
void *jemalloc_pages_map(size_t size);
bool jemalloc_pages_unmap(void *start, size_t size);

/* False if the hole is not worth the kernel mapping that it would add. */
bool jemalloc_pages_should_unmap(const void *start, size_t size);

/* The same for the padding around an aligned part of what this thread has just mapped. */
bool jemalloc_pages_should_trim(const void *start, size_t size);

/* Takes no lock. */
bool jemalloc_pages_contain(const void *address);

#endif
