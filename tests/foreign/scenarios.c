/* Programs for under-shim.sh to run, chosen by name.  Each exits with 0 if all is well. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support.h"

#define ZERO 0x40 /* jemalloc's flags */
#define ALIGN_4096 12

/* Weak, as in programs that use jemalloc if it is there. */
#define PROBED __attribute__((weak, visibility("default")))
PROBED void *mallocx(size_t size, int flags);
PROBED void *rallocx(void *pointer, size_t size, int flags);
PROBED size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
PROBED size_t sallocx(const void *pointer, int flags);
PROBED void dallocx(void *pointer, int flags);
PROBED void sdallocx(void *pointer, size_t size, int flags);
PROBED size_t nallocx(size_t size, int flags);
PROBED int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

#define EXPECT(condition) expect(condition, #condition, __LINE__)

/* Found through the program's own directory, which only works if dlopen() sees its caller. */
#define PLUGIN "$ORIGIN/.libs/plugin.so"

static void expect(bool holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: expected %s\n", line, condition);
        exit(1);
    }
}

static void *symbol(void *module, const char *name)
{
    void *address = dlsym(module, name);
    expect(address != NULL, name, __LINE__);
    return address;
}

static void *in_libc(const char *name)
{
    return symbol(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), name);
}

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

static void interposer_sees_each_call_once(void)
{
    volatile unsigned long *calls = symbol(RTLD_DEFAULT, "interposed_calls");
    unsigned long before = *calls;
    free(malloc(100));
    sdallocx(malloc(100), 100, 0);
    EXPECT(*calls == before + 4);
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

static void deepbind_by_dlmopen(void)
{
    trade_with(dlmopen(LM_ID_BASE, PLUGIN, RTLD_NOW | RTLD_DEEPBIND));
}

static void plain_dlopen_leaves_libc_alone(void)
{
    trade_with(dlopen(PLUGIN, RTLD_NOW));
    EXPECT(in_libc("free") != symbol(RTLD_DEFAULT, "free"));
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
    EXPECT(plugin && in_libc("free") != symbol(RTLD_DEFAULT, "free"));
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
    SCENARIO(glibc_serves_malloc),
    SCENARIO(glibc_gets_its_blocks_back),
    SCENARIO(arrays_grow),
    SCENARIO(interposer_sees_each_call_once),
    SCENARIO(deepbind_by_dlopen),
    SCENARIO(deepbind_by_dlmopen),
    SCENARIO(plain_dlopen_leaves_libc_alone),
    SCENARIO(deepbind_loads_when_libc_cannot_be_written),
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    fputs("usage: scenarios NAME\n", stderr);
    return 2;
}
