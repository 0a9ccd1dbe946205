/* The allocator that the program would have used without the shim. */
#ifndef MCXT_SYSTEM_H
#define MCXT_SYSTEM_H

#include <link.h>
#include <pthread.h>
#include <stdio.h>

#include "base/glibc.h"

/* Each behaves as its namesake does, errno included, and works from the first malloc on. */
void *system_malloc(size_t size);
void *system_calloc(size_t count, size_t size);
void *system_memalign(size_t alignment, size_t size);
void *system_realloc(void *pointer, size_t size);
void system_free(void *pointer);
size_t system_usable_size(void *pointer);

/* These two answer zero, without waking the allocator, until one of the others has been called. */
int system_malloc_trim(size_t pad);
struct mallinfo2 system_mallinfo2(void);

/* Until then this gives glibc's verdict on the value, and keeps it for later. */
int system_mallopt(int parameter, int value);

/* Makes ready for an allocation.  That may call getrandom(): do it early if it will be needed. */
void system_start(void);

/* For a call that goes straight to glibc's malloc and could be its first.  Starts nothing else. */
void system_wake_glibc(void);

void system_malloc_stats(void);
int system_malloc_info(int options, FILE *stream);

/*
 * As dlsym(RTLD_NEXT, name) for a function that libc has, but with no allocation and no lock.
 * It searches every time, so keep the answer.
 */
void *system_next(const char *name);

/* The same for a name that only the allocator's own library may define.  NULL if it does not. */
void *system_extension(const char *name);

/*
 * Calls libc's own pthread_once(), since a tracer that wraps it may allocate, or call dlopen() to
 * find it.  Before glibc 2.34 libc has none.  This too searches every time.
 */
void system_once(pthread_once_t *once, void function(void));

/* The allocator's own library, which is libc unless another comes first. */
const struct link_map *system_module(void);

/* Whether glibc made this pointer although the allocator is a jemalloc, as far as one can tell. */
bool system_is_stray(const void *pointer);

/* Whether this thread is inside a call that the shim has made to the allocator. */
bool system_is_being_called(void);

/* A heap that the shim hands out blocks of, but that is neither its own nor the allocator's. */
struct extra_heap {
    bool (*owns)(const void *pointer);
    void *(*realloc)(void *pointer, size_t size);
    void (*free)(void *pointer);
    size_t (*usable_size)(void *pointer);
};

/* From now on the three calls above that take a pointer serve this heap too.  There is only one. */
void system_add_heap(const struct extra_heap *heap);

#endif
