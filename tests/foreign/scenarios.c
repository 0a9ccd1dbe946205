/* Programs for under-shim.sh to run, chosen by name.  Each exits with 0 if all is well. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "scenarios.h"
#include "support.h"

#define ZERO 0x40 /* jemalloc's flags */
#define ALIGN_4096 12
#define NO_CACHE 0x100
#define ARENA(index) ((int)((index) + 1) << 20)

/* Found through the program's own directory, which only works if dlopen() sees its caller. */
#define PLUGIN "$ORIGIN/.libs/plugin.so"

static void resize_and_free(char *block, size_t size)
{
    size_t usable = sallocx(block, 0);
    EXPECT(usable >= nallocx(size, 0) && usable == malloc_usable_size(block));
    EXPECT(xallocx(block, usable, 0, 0) == usable);
    block = rallocx(memset(block, 'a', usable), 2 * usable, ZERO | ALIGN_4096);
    EXPECT(block && (uintptr_t)block % 4096 == 0 && is_filled(block, usable, 'a'));
    EXPECT(is_filled(block + usable, sallocx(block, 0) - usable, 0));
    block = rallocx(block, 3 * usable, 0);
    EXPECT(block && is_filled(block, usable, 'a'));
    dallocx(block, 0);
}

static void extended_calls(void)
{
    for (size_t size = 1; size < MIB; size = size * 3 + 1) {
        resize_and_free(malloc(size), size);
        resize_and_free(mallocx(size, 0), size);
        sdallocx(malloc(size), size, 0);
        char *block = mallocx(size, ZERO);
        EXPECT(is_filled(block, sallocx(block, 0), 0));
        free(realloc(block, 2 * size));
    }
    EXPECT(!mallocx(SIZE_MAX, 0) && nallocx(SIZE_MAX, 0) == 0);
}

static void jemalloc_is_not_advertised(void)
{
    EXPECT(!mallctl);
}

static bool linked_jemalloc_serves(void *allocate(void))
{
    uint64_t before = 0;
    uint64_t after = 0;
    size_t size = sizeof before;
    EXPECT(mallctl("thread.allocated", &before, &size, NULL, 0) == 0);
    free(allocate());
    EXPECT(mallctl("thread.allocated", &after, &size, NULL, 0) == 0);
    return after > before;
}

static void *by_malloc(void)
{
    return malloc(100);
}

static void *by_mallocx(void)
{
    return mallocx(100, 0);
}

static void jemalloc_serves_malloc(void)
{
    EXPECT(linked_jemalloc_serves(by_malloc));
}

static void jemalloc_serves_only_mallocx(void)
{
    EXPECT(!linked_jemalloc_serves(by_malloc) && linked_jemalloc_serves(by_mallocx));
}

static __typeof__(mallctl) *control;

static unsigned arena_of(void *block)
{
    unsigned arena = 0;
    EXPECT(control("arenas.lookup", &arena, &(size_t){sizeof arena}, &block, sizeof block) == 0);
    return arena;
}

static void use_new_arena_of(void *jemalloc)
{
    control = symbol(jemalloc, "mallctl");
    unsigned arena = 0;
    EXPECT(control("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0) == 0);
    int flags = ARENA(arena) | NO_CACHE;
    for (size_t size = 1; size < 8 * MIB; size = size * 3 + 1) {
        void *blocks[] = {mallocx(size, flags), malloc(size)};
        EXPECT(arena_of(blocks[0]) == arena);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            void *block = rallocx(memset(blocks[i], 'j', size), 5 * size, flags);
            EXPECT(is_filled(block, size, 'j') && arena_of(block) == arena);
            sdallocx(block, 5 * size, flags);
        }
    }

    /* An arena can also be chosen for the thread, and then no flag names it. */
    EXPECT(control("thread.arena", NULL, NULL, &arena, sizeof arena) == 0);
    EXPECT(arena_of(mallocx(MIB, 0)) == arena);
    extended_calls();
}

static void mallocx_uses_its_arena(void)
{
    use_new_arena_of(RTLD_DEFAULT);
}

static void jemalloc_may_come_and_go(void)
{
    void *earlier = mallocx(100, 0);
    void *jemalloc = dlopen(JEMALLOC_SO, RTLD_NOW | RTLD_LOCAL);
    EXPECT(jemalloc != NULL);
    control = symbol(jemalloc, "mallctl");
    EXPECT(arena_of(mallocx(100, 0)) == 0);
    use_new_arena_of(jemalloc);
    dallocx(earlier, 0);
    EXPECT(dlclose(jemalloc) == 0);
    extended_calls();
}

static void own_free_never_gets_a_plugins_jemalloc(void)
{
    EXPECT(dlopen(JEMALLOC_SO, RTLD_NOW | RTLD_LOCAL) != NULL);
    free(mallocx(100, 0));
}

static void *load_jemalloc_repeatedly(void *is_done)
{
    for (int i = 0; i < 200; i++)
        dlopen(JEMALLOC_SO, RTLD_NOW | RTLD_LOCAL);
    *(atomic_bool *)is_done = true;
    return NULL;
}

/* Whether or not it can be loaded, it is on the loader's list for a while before it works. */
static void mallocx_waits_for_a_jemalloc_to_load(void)
{
    atomic_bool is_done = false;
    pthread_t loader;
    EXPECT(pthread_create(&loader, NULL, load_jemalloc_repeatedly, &is_done) == 0);
    while (!is_done)
        dallocx(mallocx(100, ARENA(0)), 0);
    EXPECT(pthread_join(loader, NULL) == 0);
}

static void jemallocs_handle_takes_any_block(void)
{
    void *jemalloc = dlopen(JEMALLOC_SO, RTLD_NOW | RTLD_NOLOAD);
    __typeof__(malloc) *allocate = symbol(jemalloc, "malloc");
    __typeof__(realloc) *resize = symbol(jemalloc, "realloc");
    __typeof__(malloc_usable_size) *measure = symbol(jemalloc, "malloc_usable_size");
    __typeof__(free) *release = symbol(jemalloc, "free");
    void *blocks[] = {strdup("text"), allocate(5)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        void *block = resize(blocks[i], 5000);
        EXPECT(measure(block) >= 5000);
        release(block);
    }
}

static void glibc_serves_malloc(void)
{
    __typeof__(mallinfo2) *glibc_mallinfo2 = in_libc("mallinfo2");
    size_t before = glibc_mallinfo2().uordblks;
    void *block = malloc(50000);
    EXPECT(glibc_mallinfo2().uordblks >= before + 50000);
    free(block);
}

static void glibc_gets_its_blocks_back(void)
{
    __typeof__(mallinfo2) *glibc_mallinfo2 = in_libc("mallinfo2");
    __typeof__(malloc) *glibc_malloc = in_libc("malloc");
    char *block = realloc(memset(glibc_malloc(5000), 'g', 5000), 50000);
    EXPECT(is_filled(block, 5000, 'g') && sallocx(block, 0) >= 50000);
    size_t before = glibc_mallinfo2().uordblks;
    free(block);
    EXPECT(glibc_mallinfo2().uordblks <= before - 50000);
}

static void arrays_grow(void)
{
    char *block = reallocarray(memset(malloc(100), 'r', 100), 100, 100);
    EXPECT(block && is_filled(block, 100, 'r') && malloc_usable_size(block) >= 10000);
    volatile size_t half_of_all = SIZE_MAX / 2 + 1;
    EXPECT(!reallocarray(NULL, half_of_all, 2) && errno == ENOMEM);
    free(block);
}

static void sized_frees_release(void)
{
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < 1000; i++) {
        free_sized(malloc(5000), 5000);
        free_aligned_sized(aligned_alloc(64, 6400), 64, 6400);
    }
    free_sized(NULL, 0);
    EXPECT(mallinfo2().uordblks < before + MIB);
}

static void interposer_sees_each_call_once(void)
{
    volatile unsigned long *calls = symbol(RTLD_DEFAULT, "interposed_calls");
    unsigned long before = *calls;
    free(malloc(100));
    sdallocx(malloc(100), 100, 0);
    free_sized(malloc(100), 100);
    free_aligned_sized(malloc(128), 16, 128);
    EXPECT(*calls == before + 8);
}

static void trade_with(void *plugin)
{
    EXPECT(plugin != NULL);
    void *(*trade)(void *) = symbol(plugin, "plugin_trade");
    for (int i = 0; i < 100; i++) {
        void *block = trade(malloc(100));
        EXPECT(is_filled(block, 100, 0));
        free(block);
    }
}

static void deepbind_by_dlopen(void)
{
    void *plugin = dlopen(PLUGIN, RTLD_LAZY | RTLD_DEEPBIND);
    trade_with(plugin);
    void *(*its_dlclose)(void) = symbol(plugin, "plugin_dlclose");
    EXPECT(its_dlclose() == symbol(RTLD_NEXT, "dlclose"));
    EXPECT(dlclose(plugin) == 0 && !dlopen(PLUGIN, RTLD_LAZY | RTLD_NOLOAD));
}

static void deepbind_after_a_plain_dlopen(void)
{
    EXPECT(in_libc("free") != symbol(RTLD_DEFAULT, "free"));
    deepbind_by_dlopen();
}

static void deepbind_by_dlmopen(void)
{
    trade_with(dlmopen(LM_ID_BASE, PLUGIN, RTLD_NOW | RTLD_DEEPBIND));
}

static void plain_dlopen_leaves_malloc_alone(void)
{
    trade_with(dlopen(PLUGIN, RTLD_NOW));
    EXPECT(in_libc("malloc") != symbol(RTLD_DEFAULT, "malloc"));
    EXPECT(!dlopen("no-such-library.so", RTLD_NOW) && strstr(dlerror(), "no-such-library.so"));
}

static void deepbind_loads_when_libc_cannot_be_written(void)
{
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),
        FILTER_SKIP_UNLESS(SYS_mprotect, 3),
        FILTER_LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET, PROT_WRITE, 0, 1),
        FILTER_RETURN(SECCOMP_RET_ERRNO | EACCES),
        FILTER_RETURN(SECCOMP_RET_ALLOW),
    };
    EXPECT(install_filter(rules, COUNT_OF(rules)));
    void *plugin = dlopen(PLUGIN, RTLD_NOW | RTLD_DEEPBIND);
    EXPECT(plugin && in_libc("malloc") != symbol(RTLD_DEFAULT, "malloc"));
    void *(*trade)(void *) = symbol(plugin, "plugin_trade");
    free(trade(NULL));
}

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(extended_calls),
    SCENARIO(jemalloc_is_not_advertised),
    SCENARIO(jemalloc_serves_malloc),
    SCENARIO(jemalloc_serves_only_mallocx),
    SCENARIO(mallocx_uses_its_arena),
    SCENARIO(jemalloc_may_come_and_go),
    SCENARIO(own_free_never_gets_a_plugins_jemalloc),
    SCENARIO(mallocx_waits_for_a_jemalloc_to_load),
    SCENARIO(jemallocs_handle_takes_any_block),
    SCENARIO(sized_frees_release),
    SCENARIO(glibc_serves_malloc),
    SCENARIO(glibc_gets_its_blocks_back),
    SCENARIO(arrays_grow),
    SCENARIO(interposer_sees_each_call_once),
    SCENARIO(deepbind_by_dlopen),
    SCENARIO(deepbind_after_a_plain_dlopen),
    SCENARIO(deepbind_by_dlmopen),
    SCENARIO(plain_dlopen_leaves_malloc_alone),
    SCENARIO(deepbind_loads_when_libc_cannot_be_written),
    SCENARIO(threads_race_to_malloc),
    SCENARIO(threads_race_to_trim),
    SCENARIO(threads_race_to_trim_on_handle),
    SCENARIO(threads_race_to_mallopt),
    SCENARIO(threads_race_to_mallinfo),
    SCENARIO(threads_race_to_realloc_on_handle),
    SCENARIO(allocating_leaves_glibc_asleep),
    SCENARIO(tuning_leaves_glibc_asleep),
    SCENARIO(extended_calls_leave_glibc_asleep),
    SCENARIO(stand_ins_leave_glibc_asleep),
    SCENARIO(tuning_reaches_a_glibc_in_use),
    SCENARIO(each_mallopt_is_passed_on_once),
};

static _Noreturn void run(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if (strcmp(name, scenarios[i].name) == 0) {
            scenarios[i].run();
            exit(0);
        }
    }
    fputs("usage: scenarios [early:]NAME\n", stderr);
    exit(2);
}

/* The loader calls this before any constructor, the shim's included. */
static void run_if_early(int argc, char **argv)
{
    static const char prefix[] = "early:";
    if (argc == 2 && strncmp(argv[1], prefix, strlen(prefix)) == 0)
        run(argv[1] + strlen(prefix));
}

__attribute__((used, section(".preinit_array"))) static void (*early)(int, char **) = run_if_early;

int main(int argc, char **argv)
{
    run(argc == 2 ? argv[1] : "");
}
