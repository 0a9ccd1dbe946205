/*
 * Counts a program's calls of the allocator, and prints the total as a line of JSON at exit.  Link
 * with --wrap for each function below.  The wrappers end in tail calls, so the allocator sees the
 * same call sites as without them.
 */
#include <stdatomic.h>
#include <stdio.h>

/* Threads take counters in turn, so that counting does not make them wait for each other. */
#define COUNTERS 256

static struct {
    _Alignas(64) _Atomic size_t calls;
} counters[COUNTERS];

static inline void count_call(void)
{
    static _Atomic unsigned given;
    static _Thread_local _Atomic size_t *own;
    if (!own)
        own = &counters[given++ % COUNTERS].calls;
    ++*own;
}

#define WRAP(type, name, parameters, ...)                                                          \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        count_call();                                                                              \
        return __real_##name(__VA_ARGS__);                                                         \
    }

WRAP(void *, malloc, (size_t size), size)
WRAP(void *, calloc, (size_t count, size_t size), count, size)
WRAP(void *, realloc, (void *block, size_t size), block, size)
WRAP(int, posix_memalign, (void **out, size_t align, size_t size), out, align, size)
WRAP(void, free, (void *block), block)

__attribute__((destructor)) static void print_calls(void)
{
    size_t calls = 0;
    for (size_t i = 0; i < COUNTERS; i++)
        calls += counters[i].calls;
    printf("{\"calls\": %zu}\n", calls);
}
