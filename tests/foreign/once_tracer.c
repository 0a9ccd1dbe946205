/* A second preload, which wraps pthread_once() and allocates as it does. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "compiler.h"

MCXT_EXPORT int pthread_once(pthread_once_t *once, void function(void))
{
    /* Before glibc 2.34 the shim has to call this one on its way to the system allocator. */
    if (__GLIBC_PREREQ(2, 34))
        free(malloc(1));
    int error = ((__typeof__(pthread_once) *)dlsym(RTLD_NEXT, "pthread_once"))(once, function);
    free(malloc(1));
    return error;
}
