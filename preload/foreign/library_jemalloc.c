/*
 * A block that is not the shim's may now be this jemalloc's or the system allocator's.  Each
 * crashes on the other's, and neither can be asked.  But this jemalloc's blocks all pass through
 * here, so we count the live ones that start on each page.
 */
#include "foreign/library_jemalloc.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/os.h"
#include "foreign/system.h"
#include "site/exports.h"

/* The counts are in a table of two levels, each part 1 MiB, which covers 48 bits of address. */
#define ROOT_ENTRIES ((size_t)1 << 17)
#define LEAF_ENTRIES ((size_t)1 << 19)

typedef _Atomic uint16_t block_count;

static void *_Atomic count_table;

static const struct link_map *_Atomic library;
static struct extended_calls real;
static atomic_bool is_ready; /* `real` is complete */
static atomic_bool is_known_absent;
static atomic_bool has_opened_a_library;
static bool serves_plain_calls; /* also those whose flags do not prove that they are meant for it */

/* What `slot` points to.  With `may_create`, NULL means that memory has run out. */
static void *table_part(void *_Atomic *slot, size_t size, bool may_create)
{
    void *part = *slot;
    if (part || !may_create)
        return part;
    void *fresh = os_map(size);
    if (!fresh)
        return NULL;
    os_forbid_huge_pages(fresh, size);
    if (atomic_compare_exchange_strong(slot, &part, fresh))
        return fresh;
    os_unmap(fresh, size);
    return part;
}

static block_count *count_for(const void *pointer, bool may_create)
{
    size_t page = (uintptr_t)pointer / OS_SMALLEST_PAGE;
    void *_Atomic *root = table_part(&count_table, ROOT_ENTRIES * sizeof *root, may_create);
    if (!root || page / LEAF_ENTRIES >= ROOT_ENTRIES)
        return NULL;
    block_count *leaf =
        table_part(&root[page / LEAF_ENTRIES], LEAF_ENTRIES * sizeof *leaf, may_create);
    return leaf ? &leaf[page % LEAF_ENTRIES] : NULL;
}

static bool owns(const void *pointer)
{
    const block_count *count = count_for(pointer, false);
    return count && *count > 0;
}

static void *counted_mallocx(size_t size, int flags)
{
    void *block = real.mallocx(size, flags);
    if (!block)
        return NULL;
    block_count *count = count_for(block, true);
    if (!count) {
        real.dallocx(block, flags);
        return NULL;
    }
    /* Destroying an arena frees its blocks unseen, so a count can grow without limit. */
    uint16_t seen = *count;
    while (seen < UINT16_MAX && !atomic_compare_exchange_weak(count, &seen, seen + 1))
        continue;
    return block;
}

static void counted_dallocx(void *pointer, int flags)
{
    --*count_for(pointer, false);
    real.dallocx(pointer, flags);
}

/* Not by jemalloc's rallocx(), after which it would be too late to fail for want of a count. */
static void *counted_rallocx(void *pointer, size_t size, int flags)
{
    size_t usable = real.xallocx(pointer, size, 0, flags);
    if (usable >= size && usable / 2 <= size && (uintptr_t)pointer % flags_alignment(flags) == 0)
        return pointer;
    void *moved = counted_mallocx(size, flags);
    if (moved) {
        memcpy(moved, pointer, min_size(usable, size));
        counted_dallocx(pointer, flags & FLAGS_TCACHE);
    }
    return moved;
}

static void free_block(void *pointer)
{
    counted_dallocx(pointer, 0);
}

static void *realloc_block(void *pointer, size_t size)
{
    if (size == 0) {
        free_block(pointer);
        return NULL;
    }
    void *resized = counted_rallocx(pointer, size, 0);
    if (!resized)
        errno = ENOMEM;
    return resized;
}

static size_t usable_size_of_block(void *pointer)
{
    return real.sallocx(pointer, 0);
}

/* What the callers get. */
static struct extended_calls counted;

static bool shim_is_first_with(const char *name)
{
    return exports_find_from(exports_program(), name) == exports_find(exports_shim(), name);
}

/*
 * A program may find mallocx() only because the shim defines it, and give the block to a free() of
 * its own.  A jemalloc that a plugin happens to bring must not change where that block comes from.
 */
static bool may_serve_plain_calls(void)
{
    return !has_opened_a_library || shim_is_first_with("free");
}

static void *find_in_library(const char *name)
{
    return exports_find(library, name);
}

static void adopt_library(void)
{
    static const struct extra_heap heap = {owns, realloc_block, free_block, usable_size_of_block};
    if (!extended_calls_find(&real, find_in_library))
        return;
    counted = (struct extended_calls){counted_mallocx, counted_rallocx, real.xallocx, real.sallocx,
                                      counted_dallocx};
    serves_plain_calls = may_serve_plain_calls();
    system_add_heap(&heap);
    is_ready = true;
}

struct candidate {
    const struct link_map *module;
    char path[PATH_MAX / 4]; /* a copy, since the module may leave.  Empty if it does not fit */
};

/* The list of modules cannot change while dl_iterate_phdr() calls back, so one call does it all. */
static int find_candidate(struct dl_phdr_info *first, size_t size, void *result)
{
    (void)first, (void)size;
    struct candidate *candidate = result;
    const struct link_map *module = exports_shim()->l_next;
    while (module && !(exports_find(module, "mallctl") && exports_find(module, "mallocx")))
        module = module->l_next;
    candidate->module = module;
    size_t length = module ? strlen(module->l_name) : 0;
    if (module && length < sizeof candidate->path)
        memcpy(candidate->path, module->l_name, length + 1);
    return 1;
}

/*
 * We keep its functions, so it must outlast the library that brought it.  It is also on the list
 * before another thread has finished loading it, or has failed to, and dlopen() waits for that.
 * dlopen() is not safe inside somebody's malloc(), but a jemalloc that a malloc() is built on is
 * complete and never leaves.
 */
static const struct link_map *keep_loaded(const struct candidate *candidate)
{
    if (system_is_being_called() || !shim_is_first_with("malloc"))
        return candidate->module;
    /* Not through the shim's dlopen(), since nothing new is loaded. */
    __typeof__(dlopen) *open_library = system_next("dlopen");
    int flags = RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE;
    void *handle = candidate->path[0] ? open_library(candidate->path, flags) : NULL;
    struct link_map *module = NULL;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &module) == 0 ? module : NULL;
}

static MCXT_SLOW void search(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct candidate candidate = {0};
    dl_iterate_phdr(find_candidate, &candidate);
    const struct link_map *found = candidate.module ? keep_loaded(&candidate) : NULL;
    if (!found)
        return;
    const struct link_map *none = NULL;
    atomic_compare_exchange_strong(&library, &none, found);
    system_once(&once, adopt_library);
}

/* Only mallctl() gives out the number of an arena or a cache, so these prove a jemalloc. */
static bool names_arena_or_cache(int flags)
{
    return flags & FLAGS_ARENA || (flags & FLAGS_TCACHE) > FLAGS_TCACHE_NONE;
}

const struct extended_calls *library_jemalloc_find(int flags)
{
    if (names_arena_or_cache(flags)) {
        if (!is_ready)
            search();
        return is_ready ? &counted : NULL;
    }
    if (!is_ready && !is_known_absent) {
        if (may_serve_plain_calls())
            search();
        is_known_absent = !is_ready;
    }
    return is_ready && serves_plain_calls ? &counted : NULL;
}

const struct extended_calls *library_jemalloc_of(const void *pointer)
{
    return owns(pointer) ? &counted : NULL;
}

void library_jemalloc_may_arrive(void)
{
    has_opened_a_library = true;
    is_known_absent = false;
}
