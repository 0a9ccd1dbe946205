#include "neighbour.h"

#include <sys/syscall.h>

void *neighbour_next(const char *name)
{
    /* A tail call would be a lookup by our caller. */
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}

static bool yes(void)
{
    return true;
}

static bool no(void)
{
    return false;
}

/* The loader runs this as it relocates the library, which is before it relocates the shim. */
__attribute__((used)) static __typeof__(yes) *resolve(void)
{
    bool found = __GLIBC_PREREQ(2, 34) && dlsym(RTLD_DEFAULT, "getpid") &&
                 dlvsym(RTLD_DEFAULT, "getpid", FIRST_VERSION);
    return found ? yes : no;
}

static bool resolved(void) __attribute__((ifunc("resolve")));

bool neighbour_resolver_found(void)
{
    return resolved();
}

VISIBLE void _Exit(int status)
{
    for (;;)
        syscall(SYS_exit_group, status == STATUS_TO_REPLACE ? STATUS_FROM_C99_EXIT : status);
}

/* It ends by way of the other, which the shim must not turn back into this one. */
VISIBLE void _exit(int status)
{
    _Exit(status == STATUS_TO_REPLACE ? STATUS_FROM_POSIX_EXIT : status);
}

/* This runs before the shim's constructor. */
__attribute__((constructor)) static void tune(void)
{
    if (getenv(EARLY_MALLOPT))
        mallopt(M_MMAP_MAX, 0);
}
