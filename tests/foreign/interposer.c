/* A second preload, which counts calls and passes them on in one of the usual ways. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "compiler.h"

MCXT_EXPORT unsigned long interposed_calls;

#ifdef FORWARD_BY_ALIAS
void *__libc_malloc(size_t size);
void __libc_free(void *pointer);
#define NEXT(name) __libc_##name
#elif defined FORWARD_BY_HANDLE
static void *libc = RTLD_NEXT; /* until it is open, which allocates */

__attribute__((constructor)) static void open_libc(void)
{
    libc = dlopen(LIBC_SO, RTLD_NOW);
}

#define NEXT(name) ((__typeof__(name) *)dlsym(libc, #name))

/* As in many a tracer, these do not work until the constructor has its handle. */
MCXT_EXPORT int mprotect(void *start, size_t size, int protection)
{
    if (libc == RTLD_NEXT)
        abort();
    return NEXT(mprotect)(start, size, protection);
}
#else
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#endif

MCXT_EXPORT void *malloc(size_t size)
{
    interposed_calls++;
    return NEXT(malloc)(size);
}

MCXT_EXPORT void free(void *pointer)
{
    interposed_calls++;
    NEXT(free)(pointer);
}
