/* Usage: bounds CASE.  What the shim keeps for itself must not grow out of proportion. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "support.h"

#define THREADS 1000
#define THREAD_STACK (128 * KIB)

/* A site is four frames, so this many functions make 104,976 of them. */
#define HOPS 18
#define SITES ((size_t)HOPS * HOPS * HOPS * HOPS)

static size_t anonymous_bytes(void)
{
    char text[4096] = "";
    int file = open("/proc/self/smaps_rollup", O_RDONLY);
    REQUIRE(read(file, text, sizeof text - 1) > 0, "cannot read smaps_rollup");
    close(file);
    const char *field = strstr(text, "Anonymous:");
    REQUIRE(field, "smaps_rollup has no Anonymous");
    return strtoul(field + strlen("Anonymous:"), NULL, 10) * KIB;
}

static void expect_growth_within(size_t start, size_t limit, const char *what)
{
    size_t growth = max_size(anonymous_bytes(), start) - start;
    printf("%s: %zu KiB, of %zu allowed\n", what, growth / KIB, limit / KIB);
    fflush(stdout);
    REQUIRE(growth <= limit, "too much");
}

/* Chains a chunk to others through its first word, so that keeping it takes no memory. */
static void keep(void **chain, void *memory, size_t size)
{
    REQUIRE(memory, "%zu bytes were refused", size);
    memset(memory, 1, size);
    *(void **)memory = *chain;
    *chain = memory;
}

static void free_chain(void *chain)
{
    while (chain) {
        void *next = *(void **)chain;
        free(chain);
        chain = next;
    }
}

static pthread_barrier_t barrier;

static void *use_a_little(void *unused)
{
    void *chain = NULL;
    for (size_t size = 16; size <= 1024; size += 16)
        keep(&chain, malloc(size), size);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    free_chain(chain);
    return unused;
}

/* Each has 33 KiB live, and a stack.  The second thousand must find the heaps of the first. */
static void many_threads(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    size_t start = anonymous_bytes();
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < THREADS; i++)
            if (pthread_create(&threads[i], &attributes, use_a_little, NULL) != 0)
                _exit(EXIT_SKIP);
        pthread_barrier_wait(&barrier);
        expect_growth_within(start, THREADS * (36 * KIB + 8 * (size_t)getpagesize()), "running");
        pthread_barrier_wait(&barrier);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        malloc_trim(0); /* The page cache is not bookkeeping. */
        expect_growth_within(start, THREADS * (16 * KIB), "exited");
    }
}

typedef void *hop(size_t path, int depth, size_t size);
static hop *const hops[HOPS];
static volatile int last_hop;

/* The store keeps the calls from being jumps, and the functions from being merged. */
#define DEFINE_HOP(number)                                                                         \
    static void *hop_##number(size_t path, int depth, size_t size)                                 \
    {                                                                                              \
        void *memory = depth ? hops[path % HOPS](path / HOPS, depth - 1, size) : malloc(size);     \
        last_hop = (number);                                                                       \
        return memory;                                                                             \
    }
#define NAME_HOP(number) hop_##number,
#define EACH_HOP(X)                                                                                \
    X(0)                                                                                           \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17)

EACH_HOP(DEFINE_HOP)
static hop *const hops[HOPS] = {EACH_HOP(NAME_HOP)};

static void *allocate_at(size_t site, size_t size)
{
    return hops[site % HOPS](site / HOPS, 3, size);
}

static void many_sites(void)
{
    const size_t size = 64, each = 4, bookkeeping = 32 * MIB;
    size_t start = anonymous_bytes();
    void *chain = NULL;
    for (size_t i = 0; i < each * SITES; i++)
        keep(&chain, allocate_at(i / each, size), size);
    expect_growth_within(start, each * SITES * size + bookkeeping, "live");
    free_chain(chain);
    expect_growth_within(start, bookkeeping, "freed");
}

/* Every site asks for enough to deserve an arena, and there cannot be that many. */
static void busy_sites(void)
{
    const size_t size = 12 * KIB;
    size_t start = anonymous_bytes();
    for (size_t i = 0; i < 4 * SITES; i++) {
        void *memory = allocate_at(i / 4, size);
        REQUIRE(memory, "site %zu was refused", i / 4);
        free(memory);
    }
    expect_growth_within(start, 96 * MIB, "freed");
}

static void untouched_heap(size_t size)
{
    static void *chunks[40 * 1024];
    const size_t total = 10240 * MIB, count = total / size;
    void *trial = mmap(NULL, total, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED)
        _exit(EXIT_SKIP);
    munmap(trial, total);

    size_t start = anonymous_bytes();
    for (size_t i = 0; i < count; i++) {
        chunks[i] = calloc(1, size);
        REQUIRE(chunks[i], "refused after %zu MiB", i * size / MIB);
    }
    expect_growth_within(start, total / 300, "live");
    for (size_t i = 0; i < count; i++)
        free(chunks[i]);
    expect_growth_within(start, 4 * MIB, "freed");
}

static void huge_heap(void)
{
    untouched_heap(256 * KIB);
    untouched_heap(64 * MIB);
}

/* Resident bytes for each byte asked for, measured at a number of objects and at ten times it. */
static void ten_times(void)
{
    const size_t few = 50000;
    size_t start = anonymous_bytes(), asked = 0;
    uint64_t random = 1;
    double at_few = 0;
    void *chain = NULL;
    for (size_t count = 1; count <= 10 * few; count++) {
        size_t size = 8 + random_below(&random, count % 64 ? 256 : 4096);
        keep(&chain, allocate_at(count % 4, size), size);
        asked += size;
        if (count == few)
            at_few = (double)(anonymous_bytes() - start) / (double)asked;
    }
    double at_many = (double)(anonymous_bytes() - start) / (double)asked;
    printf("resident per byte: %.3f, then %.3f\n", at_few, at_many);
    REQUIRE(at_many <= at_few * 1.01, "it grew from %.3f to %.3f", at_few, at_many);
    free_chain(chain);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"threads", many_threads},
                 {"sites", many_sites},
                 {"busy-sites", busy_sites},
                 {"huge-heap", huge_heap},
                 {"ten-times", ten_times}};
    for (size_t i = 0; argc == 2 && i < COUNT_OF(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    fputs("usage: bounds threads|sites|busy-sites|huge-heap|ten-times\n", stderr);
    return 2;
}
