/*
 * The names by which the shim and its copy of jemalloc know each other.  link-jemalloc gives
 * jemalloc's functions the prefix private_, and its calls into libc the prefix stand_in_.
 */
#ifndef MCXT_JEMALLOC_PRIVATE_H
#define MCXT_JEMALLOC_PRIVATE_H

#include <jemalloc/jemalloc.h>

#include "compiler.h"

#pragma GCC visibility push(hidden)

void *private_mallocx(size_t size, int flags);
void *private_rallocx(void *pointer, size_t size, int flags);
size_t private_sallocx(const void *pointer, int flags);
size_t private_nallocx(size_t size, int flags);
void private_sdallocx(void *pointer, size_t size, int flags);
int private_mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

/* jemalloc reads its options here. */
extern const char *private_malloc_conf;

/* Where link-jemalloc has moved jemalloc's thread-local state: what a fresh one holds. */
extern const char private_state_image[];
extern const size_t private_state_size;

#pragma GCC visibility pop

/* Calls function() with the stack pointer at `top`, where the processor is one that we know. */
#if defined __x86_64__ || defined __aarch64__
void call_on_stack(void (*function)(void), void *top);
#else
#define call_on_stack(function, top) (function)()
#endif

#endif
