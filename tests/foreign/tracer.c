/* A second preload, which wraps some calls that the shim makes, but not malloc(). */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "compiler.h"

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

MCXT_EXPORT unsigned long traced_mallopts;

static __typeof__(malloc_trim) *next_trim;

/* A lookup takes a lock, which would keep threads from racing. */
__attribute__((constructor)) static void find_trim(void)
{
    next_trim = NEXT(malloc_trim);
}

MCXT_EXPORT int malloc_trim(size_t pad)
{
    return next_trim(pad);
}

MCXT_EXPORT int mallopt(int parameter, int value)
{
    traced_mallopts++;
    return NEXT(mallopt)(parameter, value);
}

MCXT_EXPORT int pthread_once(pthread_once_t *once, void function(void))
{
    /* Before glibc 2.34 the shim has to call this one on its way to the system allocator. */
    if (__GLIBC_PREREQ(2, 34))
        free(malloc(1));
    int error = NEXT(pthread_once)(once, function);
    free(malloc(1));
    return error;
}
