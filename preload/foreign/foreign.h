/*
 * The allocators behind the contexts: the private jemalloc, and the system's.
 *
 * A pointer that is not in the address map is jemalloc's if it lies in a range that jemalloc
 * mapped, and otherwise the system's.  jemalloc has locks, so a call that reaches it may be
 * refused.
 */
#ifndef MCXT_FOREIGN_H
#define MCXT_FOREIGN_H

#include "heap/heap.h"

/* `policy` is POLICY_JEMALLOC or POLICY_SYSTEM. */
enum heap_result foreign_allocate(enum policy policy, size_t size, size_t alignment, bool zeroed,
                                  void **chunk);

/* False if refused. */
bool foreign_free(void *pointer);

/* On HEAP_DONE, `*pointer` is the resized chunk. */
enum heap_result foreign_resize(void **pointer, size_t size);

size_t foreign_usable_size(void *pointer);

#endif
