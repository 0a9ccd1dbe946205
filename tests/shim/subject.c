/*
 * The program whose reports placement.py reads.  It performs the steps named as arguments.
 * It is built optimised and without frame pointers, once with symbols and once stripped.
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chunk.h"

#define RECORDS 20000
#define RECORD_SIZE 96
#define BUFFERS 100
#define BUFFER_SIZE 3000
#define PAGE 4096

/* A function that keeps its own frame and name. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline))
#else
#define DISTINCT __attribute__((noipa))
#endif

static void *orders[RECORDS], *sessions[RECORDS];

static void require(bool holds)
{
    if (!holds)
        abort();
}

static DISTINCT void *xmalloc(size_t size)
{
    void *block = malloc(size);
    require(block);
    return block;
}

static DISTINCT void *new_record(size_t size, char tag)
{
    return memset(xmalloc(size), tag, size);
}

static DISTINCT void add_order(size_t i)
{
    orders[i] = new_record(RECORD_SIZE, 'o');
}

static DISTINCT void add_session(size_t i)
{
    sessions[i] = new_record(RECORD_SIZE, 's');
}

/* Named as C++ would name shop::Cache::fill(). */
static DISTINCT void fill_cache(void) __asm__("_ZN4shop5Cache4fillEv");

static void fill_cache(void)
{
    for (size_t i = 0; i < BUFFERS; i++)
        new_record(BUFFER_SIZE, 'b');
}

static void add_records(void)
{
    for (size_t i = 0; i < RECORDS; i++) {
        add_order(i);
        add_session(i);
    }
}

static void free_orders(void)
{
    for (size_t i = 0; i < RECORDS; i++)
        free(orders[i]);
}

static void call_plugin(void)
{
    void *plugin = dlopen("$ORIGIN/.libs/shallow_frame.so", RTLD_NOW);
    require(plugin);
    void *(*allocate)(size_t) = dlsym(plugin, "plugin_allocate");
    for (size_t i = 0; i < RECORDS; i++)
        allocate(RECORD_SIZE);
}

static int compare_pages(const void *a, const void *b)
{
    uintptr_t left = *(const uintptr_t *)a / PAGE, right = *(const uintptr_t *)b / PAGE;
    return (left > right) - (left < right);
}

/* The percentage of orders that lie on a page with a session. */
static void print_mixing(void)
{
    size_t mixed = 0;
    qsort(sessions, RECORDS, sizeof *sessions, compare_pages);
    for (size_t i = 0; i < RECORDS; i++)
        mixed += bsearch(&orders[i], sessions, RECORDS, sizeof *sessions, compare_pages) != NULL;
    printf("%zu\n", 100 * mixed / RECORDS);
}

static void print_address(void)
{
    printf("%p\n", (void *)xmalloc);
}

static void print_header_type(void)
{
    enum method_id method = word_method(chunk_word(orders[RECORDS / 2]));
    puts(method == METHOD_ASET ? "aset" : method == METHOD_GENERATION ? "generation" : "other");
}

static void erase_method_id(void)
{
    void *chunk = orders[RECORDS / 2];
    chunk_set_word(chunk, chunk_word(chunk) & ~(uint64_t)(METHOD_LIMIT - 1));
}

static void grow_and_free(char *block, size_t size)
{
    require(block && malloc_usable_size(block) >= size);
    block = realloc(memset(block, 'g', size), 50 * size);
    require(block && block[0] == 'g' && memcmp(block, block + 1, size - 1) == 0);
    free(block);
}

static void use_glibc_blocks(void)
{
    void *(*glibc_malloc)(size_t) = dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "malloc");
    for (size_t size = 10; size <= 100000; size *= 10)
        grow_and_free(glibc_malloc(size), size);
}

static void use_over_aligned_blocks(void)
{
    for (size_t size = 10; size <= 100000; size *= 10)
        grow_and_free(memalign(4 * MIB, size), size);
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

/* With a thread, so that locks are taken.  Chunks of this size take one at nearly every call. */
static void exit_from_a_handler(void)
{
    static void *volatile blocks[2000];
    pthread_t thread;
    require(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
    signal(SIGALRM, exit); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as programs do */
    ualarm(20000, 0);
    for (size_t i = 0;; i = (i + 1) % (sizeof blocks / sizeof *blocks)) {
        free(blocks[i]);
        blocks[i] = malloc(i % 2 ? 200000 : 2000000);
    }
}

static const struct {
    const char *name;
    void (*perform)(void);
} steps[] = {
    {"records", add_records},
    {"free-orders", free_orders},
    {"cache", fill_cache},
    {"plugin", call_plugin},
    {"mixing", print_mixing},
    {"address", print_address},
    {"header", print_header_type},
    {"erase-id", erase_method_id},
    {"glibc", use_glibc_blocks},
    {"over-aligned", use_over_aligned_blocks},
    {"exit-in-handler", exit_from_a_handler},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (strcmp(steps[step].name, argv[i]) != 0)
            require(++step < sizeof steps / sizeof *steps);
        steps[step].perform();
    }
    return 0;
}
