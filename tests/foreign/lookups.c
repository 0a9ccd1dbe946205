/* Every way in which dlsym() and dlvsym() lead to libc's own free(), realloc() and the rest. */
#include <gnu/lib-names.h>

#include "neighbour.h"

/* Elsewhere the shim does not define dlopen(). */
#if defined __x86_64__ || defined __aarch64__
#define SERVED ALWAYS
#else
#define SERVED GLIBC
#endif

typedef void *lookup_function(const char *name);

static void *handle;

static void *on_handle(const char *name)
{
    return find_symbol(handle, name);
}

static void *on_handle_by_version(const char *name)
{
    return dlvsym(handle, name, FIRST_VERSION);
}

/* What is found must take the blocks of both the program's malloc() and the one that is found. */
static void expect_a_whole_family(lookup_function *find)
{
    __typeof__(malloc) *allocate = find("malloc");
    __typeof__(realloc) *resize = find("realloc");
    __typeof__(malloc_usable_size) *measure = find("malloc_usable_size");
    __typeof__(free) *release = find("free");
    require(allocate && resize && measure && release && !dlerror());

    for (size_t size = 10; size < 4 * MIB; size *= 7) {
        void *blocks[] = {malloc(size), allocate(size), resize(NULL, size)};
        for (size_t i = 0; i < COUNT(blocks); i++) {
            require(measure(blocks[i]) >= size && measure(blocks[i]) < 2 * size + 64 * KIB);
            void *block = resize(memset(blocks[i], 'x', size), 2 * size);
            require(holds(block, size, 'x'));
            release(block);
        }
        free(allocate(size));
    }
    release(strdup("made by libc"));
    release(NULL);
}

static void expect_a_whole_family_on(void *library)
{
    expect(library, "%s", dlerror());
    handle = library;
    expect_a_whole_family(on_handle);
    expect_a_whole_family(on_handle_by_version);
}

CASE(libc_by_name, SERVED)
{
    expect_a_whole_family_on(dlopen(LIBC_SO, RTLD_NOW));
    expect_a_whole_family_on(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD));
    expect_a_whole_family_on(dlmopen(LM_ID_BASE, LIBC_SO, RTLD_NOW));
}

CASE(libc_by_path, SERVED)
{
    Dl_info libc;
    require(dladdr(need_symbol("getppid"), &libc));
    expect_a_whole_family_on(dlopen(libc.dli_fname, RTLD_NOW));
}

CASE(a_library_that_needs_libc, SERVED)
{
    expect_a_whole_family_on(dlopen(LIBM_SO, RTLD_NOW));
}

CASE(the_whole_program, SERVED)
{
    expect_a_whole_family_on(dlopen(NULL, RTLD_NOW));
    require(on_handle("free") == need_symbol("free"));
}

CASE(other_names_for_free_and_realloc, SERVED)
{
    handle = dlopen(LIBC_SO, RTLD_NOW);
    __typeof__(realloc) *resize = on_handle("__libc_realloc");
    __typeof__(free) *release[] = {on_handle("__libc_free"), on_handle_by_version("cfree")};
    for (size_t i = 0; i < COUNT(release); i++)
        release[i](resize(malloc(100), 5000));
}

CASE(sized_frees_on_libcs_handle, SERVED)
{
    handle = dlopen(LIBC_SO, RTLD_NOW);
    void (*release)(void *, size_t) = dlsym(handle, "free_sized");
    void (*release_aligned)(void *, size_t, size_t) = dlsym(handle, "free_aligned_sized");
    if (!release || !release_aligned)
        skip("needs glibc 2.43");
    release(malloc(100), 100);
    release_aligned(aligned_alloc(64, 128), 64, 128);
}

static void *by_default_version(const char *name)
{
    return dlvsym(RTLD_DEFAULT, name, FIRST_VERSION);
}

static void *by_next_version(const char *name)
{
    void *volatile found = dlvsym(RTLD_NEXT, name, FIRST_VERSION);
    return found;
}

/* These two lookups need no handle, but there are no stand-ins until something has been opened. */
CASE(by_version_with_no_handle, SERVED)
{
    require(dlopen(NULL, RTLD_NOW));
    expect_a_whole_family(by_default_version);
    expect_a_whole_family(by_next_version);
}

CASE(next_from_a_linked_library, SERVED)
{
    require(dlopen(NULL, RTLD_NOW));
    expect_a_whole_family(neighbour_next);
}

CASE(next_from_a_loaded_library, SERVED)
{
    expect_a_whole_family(find_symbol(load_module("plugin"), "plugin_next"));
}

CASE(next_still_depends_on_the_caller, ALWAYS)
{
    require(dlsym(RTLD_NEXT, "free") == need_symbol("free"));
    require(dlsym(RTLD_NEXT, "neighbour_next") && !neighbour_next("neighbour_next"));
    require(neighbour_next("_exit") == find_symbol(dlopen(LIBC_SO, RTLD_NOW), "_exit"));
}

static pthread_barrier_t all_started;

static void *free_on_libcs_handle(void *block)
{
    pthread_barrier_wait(&all_started);
    __typeof__(free) *release = find_symbol(dlopen(LIBC_SO, RTLD_NOW), "free");
    release(block);
    return NULL;
}

CASE(threads_race_to_the_first_dlopen, SERVED)
{
    pthread_t threads[8];
    pthread_barrier_init(&all_started, NULL, COUNT(threads));
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = spawn(free_on_libcs_handle, malloc(100));
    for (size_t i = 0; i < COUNT(threads); i++)
        join(threads[i]);
}

CASE(from_an_ifunc_resolver, ALWAYS)
{
    if (!__GLIBC_PREREQ(2, 34))
        skip("this dlsym() allocates, and the shim is not relocated by then");
    require(neighbour_resolver_found());
}

CASE(errors_are_the_loaders, ALWAYS)
{
    handle = dlopen(LIBC_SO, RTLD_NOW);
    require(!dlsym(handle, "fre") && strstr(dlerror(), "fre"));
    require(!dlvsym(handle, "free", "NO_SUCH_VERSION") && strstr(dlerror(), "NO_SUCH_VERSION"));
    require(!dlsym(handle, "freed") && neighbour_next("free") && !dlerror());
}

CASE(trim_on_libcs_handle, SERVED & ~CHECKED)
{
    static void *blocks[8 * KIB];
    if (running_under(GLIBC | SYSTEM))
        need_real_kernel("a brk() that returns memory");
    __typeof__(malloc_trim) *trim = find_symbol(dlopen(LIBC_SO, RTLD_NOW), "malloc_trim");
    require(mallopt(M_TRIM_THRESHOLD, 256 * MIB) == 1);
    size_t before = resident_bytes();
    fill_all(blocks, COUNT(blocks), 1000);
    free_all(blocks, COUNT(blocks));
    trim(0);
    expect_resident_below(before + 3 * MIB);
}
