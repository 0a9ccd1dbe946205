/*
 * Two kinds of symbol lookup pass the shim by, and find a free() that crashes on its blocks.
 * Both follow a dlopen(), so that is when we change what libc's symbol table, in memory, names.
 * If it cannot be changed, the library is loaded all the same, as under any other preloaded malloc.
 *
 * - dlsym() on a library's handle, which is how foreign function interfaces find free().  Any
 *   dlopen() puts stand-ins in the table, which give the shim's blocks to the shim and all others
 *   to the original function.  malloc() and its kin get none, so a tracer that forwards to what it
 *   has looked up never comes back to itself.
 * - The references of a library opened with RTLD_DEEPBIND.  That flag puts the shim's own
 *   functions in the table, so that the library allocates as the rest of the program does.
 *
 * Wrapping dlsym() instead would crash an IFUNC resolver that calls it, since the loader runs
 * those before it has relocated the shim.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "api/release.h"
#include "foreign/library_jemalloc.h"
#include "foreign/system.h"
#include "site/exports.h"

/* dlopen.S calls these, unseen by link-time optimisation, and jumps to the result. */
__attribute__((used)) void *lookup_before_dlopen(int flags);
__attribute__((used)) void *lookup_before_dlmopen(int flags);

enum call {
    FREE,
    REALLOC,
    USABLE_SIZE,
    TRIM,
    CALL_COUNT
};

/*
 * The calls that have stand-ins, in the order of `enum call`, and then other names for them.
 * reallocarray() and the sized frees need no place here: libc's call the others by name.
 */
static const struct {
    char name[20];
    enum call call;
} stand_in_names[] = {
    {"free", FREE},
    {"realloc", REALLOC},
    {"malloc_usable_size", USABLE_SIZE},
    {"malloc_trim", TRIM},
    {"cfree", FREE},
    {"__libc_free", FREE},
    {"__libc_realloc", REALLOC},
};

static const char allocating_names[][16] = {
    "malloc",   "__libc_malloc",   "calloc",  "__libc_calloc",  "valloc",        "__libc_valloc",
    "memalign", "__libc_memalign", "pvalloc", "__libc_pvalloc", "aligned_alloc", "posix_memalign",
};

enum owner {
    GLIBC,
    SYSTEM,
    SHIM
};

/* An owner's entries, and the shim's, are filled in before its stand-ins can be found. */
static void *functions[SHIM + 1][CALL_COUNT];

static void *function_for(enum call call, enum owner owner, const void *pointer)
{
    return functions[pointer && shim_owns(pointer) ? SHIM : owner][call];
}

/* A realloc() of nothing could be glibc's first call. */
#define DEFINE_STAND_INS(prefix, owner)                                                            \
    static void prefix##_free(void *pointer)                                                       \
    {                                                                                              \
        ((__typeof__(free) *)function_for(FREE, owner, pointer))(pointer);                         \
    }                                                                                              \
    static void *prefix##_realloc(void *pointer, size_t size)                                      \
    {                                                                                              \
        if (!pointer && (owner) == GLIBC)                                                          \
            system_wake_glibc();                                                                   \
        return ((__typeof__(realloc) *)function_for(REALLOC, owner, pointer))(pointer, size);      \
    }                                                                                              \
    static size_t prefix##_usable_size(void *pointer)                                              \
    {                                                                                              \
        return ((size_t(*)(void *))function_for(USABLE_SIZE, owner, pointer))(pointer);            \
    }

DEFINE_STAND_INS(for_glibc, GLIBC)
DEFINE_STAND_INS(for_system, SYSTEM)

/*
 * Scripts call this on libc's handle to shrink the process, so it trims both heaps.  The shim's
 * malloc_trim() calls the system allocator's, which may be a wrapper that ends up here.
 */
static int for_glibc_trim(size_t pad)
{
    __typeof__(malloc_trim) *shims = functions[SHIM][TRIM];
    __typeof__(malloc_trim) *glibcs = functions[GLIBC][TRIM];
    int released = system_is_being_called() ? 0 : shims(pad);
    system_wake_glibc();
    return glibcs(pad) | released;
}

static void find_functions(enum owner owner, const struct link_map *module)
{
    for (size_t call = 0; call < CALL_COUNT; call++)
        functions[owner][call] = exports_find(module, stand_in_names[call].name);
}

static void repoint_at_stand_ins(enum owner owner, const struct link_map *module)
{
    static void *const stand_ins[SHIM][CALL_COUNT] = {
        [GLIBC] = {for_glibc_free, for_glibc_realloc, for_glibc_usable_size, for_glibc_trim},
        [SYSTEM] = {for_system_free, for_system_realloc, for_system_usable_size, NULL},
    };
    find_functions(owner, module);
    for (size_t i = 0; i < COUNT_OF(stand_in_names); i++) {
        enum call call = stand_in_names[i].call;
        /* A wrapper may define free() and __libc_free() apart, and the stand-in calls only one. */
        const void *named = exports_find(module, stand_in_names[i].name);
        bool is_distinct = named && named != functions[owner][call];
        if (functions[owner][call] && stand_ins[owner][call] && !is_distinct)
            exports_repoint(module, stand_in_names[i].name, stand_ins[owner][call]);
    }
}

static void install_stand_ins(void)
{
    find_functions(SHIM, exports_shim());
    repoint_at_stand_ins(GLIBC, exports_libc());
    if (system_module() != exports_libc())
        repoint_at_stand_ins(SYSTEM, system_module());
}

static void repoint_at_shim(const char *name)
{
    void *ours = exports_find(exports_shim(), name);
    if (ours)
        exports_repoint(exports_libc(), name, ours);
}

static void prepare_for_deepbind(void)
{
    /* Those that take a block come first, so no block is made that they could not take. */
    for (size_t i = 0; i < COUNT_OF(stand_in_names); i++)
        repoint_at_shim(stand_in_names[i].name);
    for (size_t i = 0; i < COUNT_OF(allocating_names); i++)
        repoint_at_shim(allocating_names[i]);

    /* An interposer between the shim and libc would look for libc's and be sent back to us. */
    if (system_next("dlclose") == exports_find(exports_libc(), "dlclose"))
        repoint_at_shim("dlclose");
}

static void *prepare_to_load(const char *name, int flags)
{
    static pthread_once_t stand_ins_once = PTHREAD_ONCE_INIT;
    static pthread_once_t deepbind_once = PTHREAD_ONCE_INIT;
    int saved = errno;
    library_jemalloc_may_arrive();
    system_once(&stand_ins_once, install_stand_ins);
    if (flags & RTLD_DEEPBIND)
        system_once(&deepbind_once, prepare_for_deepbind);
    errno = saved;
    return system_next(name);
}

void *lookup_before_dlopen(int flags)
{
    return prepare_to_load("dlopen", flags);
}

void *lookup_before_dlmopen(int flags)
{
    return prepare_to_load("dlmopen", flags);
}
