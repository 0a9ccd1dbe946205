/* jemalloc.h for a build configured --without-jemalloc. */
#include "foreign/jemalloc.h"

#include "base/message.h"

static __attribute__((noreturn)) void refuse(const void *pointer)
{
    message_fatal("%p was taken for jemalloc's, which is not built in", pointer);
}

bool jemalloc_is_built_in(void)
{
    return false;
}

bool jemalloc_is_unusable(void)
{
    return true;
}

void *jemalloc_allocate(size_t size, size_t alignment, bool zeroed)
{
    (void)size, (void)alignment, (void)zeroed;
    return NULL;
}

bool jemalloc_owns(const void *pointer)
{
    (void)pointer;
    return false;
}

void jemalloc_free(void *pointer)
{
    refuse(pointer);
}

void *jemalloc_reallocate(void *pointer, size_t size)
{
    (void)size;
    refuse(pointer);
}

size_t jemalloc_usable_size(const void *pointer)
{
    refuse(pointer);
}

struct jemalloc_usage jemalloc_usage(void)
{
    return (struct jemalloc_usage){0};
}

bool jemalloc_trim(void)
{
    return false;
}

void jemalloc_before_fork(void)
{
}

void jemalloc_after_fork(void)
{
}
