/*
 * Sanitizers and tracers wrap the loader's functions, and bring us here by calling dlsym() before
 * their wrappers can work.  So glibc's own are called, and not whatever has the name.
 */
#include "site/module_search.h"

#include <dlfcn.h>

#include "foreign/exports.h"

static void *glibc_function(const char *name)
{
    void *function = exports_find(exports_libc(), name);
    return function ? function : exports_find_in_libdl(name);
}

const struct link_map *module_search_at(const void *address)
{
    __typeof__(dladdr1) *describe = glibc_function("dladdr1");
    Dl_info info;
    void *module = NULL;
    return describe && describe(address, &info, &module, RTLD_DL_LINKMAP) ? module : NULL;
}

struct search {
    const char *name;
    const struct link_map *after;
    const struct link_map *caller;
    const struct link_map *found;
};

static bool is_loader(const struct link_map *module)
{
    return exports_find(module, "__libc_stack_end") != NULL;
}

/* The list of modules cannot change while dl_iterate_phdr() calls back, so one call does it all. */
static int search_list(struct dl_phdr_info *first, size_t size, void *argument)
{
    (void)first, (void)size;
    struct search *search = argument;
    const struct link_map *shim = exports_shim();
    bool is_past_caller = false;
    for (const struct link_map *module = search->after->l_next; module; module = module->l_next) {
        is_past_caller |= module == search->caller;
        if (module == shim || module == exports_libc() || module == search->caller)
            continue;
        /*
         * Before glibc 2.32 the loader has a malloc() and a free() of its own.  It follows libc
         * in every search, so only a caller that stands between the two can find them.
         */
        if (exports_find(module, search->name) && (is_past_caller || !is_loader(module))) {
            search->found = module;
            break;
        }
    }
    return 1;
}

const struct link_map *module_search_definer(const char *name, const struct link_map *after,
                                             const struct link_map *caller)
{
    __typeof__(dl_iterate_phdr) *with_list_locked = glibc_function("dl_iterate_phdr");
    struct search search = {name, after, caller, NULL};
    if (with_list_locked && after)
        with_list_locked(search_list, &search);
    return search.found;
}
