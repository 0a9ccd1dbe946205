/*
 * A library opened with RTLD_DEEPBIND looks in its own dependencies first, so it finds glibc's
 * free() and hands it the blocks that strdup() took from the shim.
 *
 * The cure is to make libc's symbol table, in memory, name the shim's functions.  glibc does
 * not support that, so it is done only once a program asks for RTLD_DEEPBIND.  If it cannot be
 * done, the library is loaded all the same, as it would be under any other preloaded malloc.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "foreign/exports.h"
#include "foreign/forward.h"
#include "foreign/library_jemalloc.h"
#include "foreign/system.h"

/* reallocarray() and the sized frees need no place here: libc's call the others by name. */
static const char allocation_family[][20] = {
    /* Those that take a block come first, so no block is made that they could not take. */
    "free",          "cfree",          "__libc_free", "malloc_usable_size",
    "realloc",       "__libc_realloc", "malloc",      "__libc_malloc",
    "calloc",        "__libc_calloc",  "memalign",    "__libc_memalign",
    "aligned_alloc", "posix_memalign", "valloc",      "__libc_valloc",
    "pvalloc",       "__libc_pvalloc", "malloc_trim",
};

static void repoint_at_shim(const char *name)
{
    void *ours = exports_find(exports_shim(), name);
    if (ours)
        exports_repoint(name, ours);
}

static void repoint_libc(void)
{
    for (size_t i = 0; i < COUNT_OF(allocation_family); i++)
        repoint_at_shim(allocation_family[i]);

    /* An interposer between the shim and libc would look for libc's and be sent back to us. */
    if (system_next("dlclose") == exports_find(exports_libc(), "dlclose"))
        repoint_at_shim("dlclose");
}

static void prepare_to_load(int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    library_jemalloc_may_arrive();
    if (flags & RTLD_DEEPBIND) {
        int saved = errno;
        pthread_once(&once, repoint_libc);
        errno = saved;
    }
}

struct forward before_dlopen(const char *file, int flags)
{
    prepare_to_load(flags);
    return (struct forward){system_next("dlopen"), (uintptr_t)file};
}

struct forward before_dlmopen(Lmid_t space, const char *file, int flags)
{
    (void)file;
    prepare_to_load(flags);
    return (struct forward){system_next("dlmopen"), (uintptr_t)space};
}
