/*
 * dlsym() and dlvsym() can pass the shim by, and find the free() of glibc or of the system
 * allocator.  Foreign function interfaces do so whenever they ask a library's handle for free(),
 * and then hand it the blocks that the library took from the shim.
 *
 * Such a lookup gets a stand-in, which gives the shim's blocks to the shim and all others to the
 * function that was found.  malloc() and its kin get none.  So a tracer that forwards to what it
 * has looked up never comes back to itself.
 *
 * Tracers and sanitizers call dlsym() before their wrappers can work.  So nothing on the way
 * through it calls a function by a name that they might wrap, strcmp() included.
 */
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "dispatch.h"
#include "foreign/exports.h"
#include "foreign/forward.h"
#include "foreign/system.h"
#include "site/module_search.h"

enum call {
    FREE,
    REALLOC,
    USABLE_SIZE,
    TRIM,
    CALL_COUNT
};

/* The first of these are in the order of `enum call`, and the rest are other names for them. */
static const struct {
    char name[20];
    enum call call;
} names[] = {
    {"free", FREE},
    {"realloc", REALLOC},
    {"malloc_usable_size", USABLE_SIZE},
    {"malloc_trim", TRIM},
    {"cfree", FREE},
    {"__libc_free", FREE},
    {"__libc_realloc", REALLOC},
};

enum owner {
    GLIBC,
    SYSTEM,
    SHIM
};

/* A call's entries are filled in before a stand-in for it is given out. */
static void *_Atomic functions[CALL_COUNT][SHIM + 1];

static void *function_for(enum call call, enum owner found, const void *pointer)
{
    return functions[call][pointer && shim_owns(pointer) ? SHIM : found];
}

#define DEFINE_STAND_INS(prefix, owner)                                                            \
    static void prefix##_free(void *pointer)                                                       \
    {                                                                                              \
        ((__typeof__(free) *)function_for(FREE, owner, pointer))(pointer);                         \
    }                                                                                              \
    static void *prefix##_realloc(void *pointer, size_t size)                                      \
    {                                                                                              \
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
    __typeof__(malloc_trim) *shims = functions[TRIM][SHIM];
    __typeof__(malloc_trim) *glibcs = functions[TRIM][GLIBC];
    int released = system_is_being_called() ? 0 : shims(pad);
    return glibcs(pad) | released;
}

/* The stand-in for a function that a lookup has found, or NULL if it needs none. */
static void *stand_in_for(enum call call, const void *found)
{
    static void *const stand_ins[SHIM][CALL_COUNT] = {
        [GLIBC] = {for_glibc_free, for_glibc_realloc, for_glibc_usable_size, for_glibc_trim},
        [SYSTEM] = {for_system_free, for_system_realloc, for_system_usable_size, NULL},
    };
    const char *name = names[call].name;
    functions[call][GLIBC] = exports_find(exports_libc(), name);
    functions[call][SYSTEM] = system_next(name);
    functions[call][SHIM] = exports_find(exports_shim(), name);
    if (!found || !functions[call][SHIM])
        return NULL;
    if (found == functions[call][GLIBC])
        return stand_ins[GLIBC][call];
    return found == functions[call][SYSTEM] ? stand_ins[SYSTEM][call] : NULL;
}

/* CALL_COUNT for a name that has no stand-in. */
static enum call call_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(names); i++) {
        size_t same = 0;
        while (name[same] && name[same] == names[i].name[same])
            same++;
        if (name[same] == names[i].name[same])
            return names[i].call;
    }
    return CALL_COUNT;
}

static void *identity(void *answer)
{
    return answer;
}

/* Answers with the stand-in if there is one, and otherwise leaves the lookup to `next`. */
static struct forward conclude(void *stand_in, void *next, void *handle)
{
    return stand_in ? (struct forward){identity, (uintptr_t)stand_in}
                    : (struct forward){next, (uintptr_t)handle};
}

static void *next_function(void *_Atomic *known, const char *name)
{
    void *function = *known;
    if (!function)
        *known = function = system_next(name);
    return function;
}

/*
 * What dlsym(RTLD_NEXT, name) finds for this caller, or NULL if that is not certain.  The loader
 * cannot be asked, since it would answer for the shim.  A later module searches the dependencies
 * of some library, which are not known here: but they give libc's if there is no other to give.
 */
static void *next_for_caller(const char *name, const void *caller)
{
    const struct link_map *module = module_search_at(caller);
    if (!module)
        return NULL;
    if (exports_is_permanent(module))
        return exports_find_from(exports_successor(module), name);
    return module_search_definer(name, exports_program(), module)
               ? NULL
               : exports_find(exports_libc(), name);
}

/* deepbind.c may have made libc's table name the shim's functions, and the loader's answer safe. */
static bool libc_is_repointed(__typeof__(dlsym) *next)
{
    return next(RTLD_NEXT, "__libc_free") == exports_find(exports_shim(), "free");
}

/* Before a stand-in is given, a real lookup has succeeded, which leaves dlerror() as it should. */
struct forward before_dlsym(void *handle, const char *name, uintptr_t unused, const void *caller)
{
    (void)unused;
    static void *_Atomic known;
    __typeof__(dlsym) *next = next_function(&known, "dlsym");
    enum call call = handle == RTLD_DEFAULT ? CALL_COUNT : call_named(name);
    if (call == CALL_COUNT)
        return conclude(NULL, next, handle);

    void *found = handle == RTLD_NEXT ? next_for_caller(name, caller) : next(handle, name);
    void *stand_in = stand_in_for(call, found);
    if (stand_in && handle == RTLD_NEXT && libc_is_repointed(next))
        stand_in = NULL;
    return conclude(stand_in, next, handle);
}

/*
 * The shim's names have no version, so dlvsym() passes them by from anywhere.  If the first
 * definition with that version is libc's, it is also the next for any caller that has a next.
 */
struct forward before_dlvsym(void *handle, const char *name, const char *version)
{
    static void *_Atomic known;
    __typeof__(dlvsym) *next = next_function(&known, "dlvsym");
    enum call call = call_named(name);
    if (call == CALL_COUNT)
        return conclude(NULL, next, handle);

    void *found = next(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, name, version);
    if (handle == RTLD_NEXT && found != exports_find(exports_libc(), names[call].name))
        found = NULL;
    return conclude(stand_in_for(call, found), next, handle);
}
