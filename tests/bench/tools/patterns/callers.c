/*
 * many-callers: 256 functions allocate through object_new() and xmalloc(), as in an interpreter.
 * Each has its own size, and its objects have one of three lifetimes: a temporary, a request, or
 * a stay in a cache of about 8 MB.  The work after each call keeps it from being a tail call.
 */
#include "blocks.h"
#include "patterns.h"

static NOINLINE void *xmalloc(size_t size)
{
    return checked(malloc(size));
}

static NOINLINE struct block *object_new(size_t size)
{
    return block_stamp(xmalloc(size), size);
}

/* clang-format off */
#define TIMES_4(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define TIMES_16(X, n) TIMES_4(X, n##0) TIMES_4(X, n##1) TIMES_4(X, n##2) TIMES_4(X, n##3)
#define TIMES_64(X, n) TIMES_16(X, n##0) TIMES_16(X, n##1) TIMES_16(X, n##2) TIMES_16(X, n##3)
#define EACH_CALLER(X) TIMES_64(X, 10) TIMES_64(X, 11) TIMES_64(X, 12) TIMES_64(X, 13)
/* clang-format on */

#define DEFINE_CALLER(id)                                                                          \
    static NOINLINE struct block *caller_##id(void)                                                \
    {                                                                                              \
        struct block *object = object_new(24 + 8 * ((id) % 29));                                   \
        *(size_t *)(object + 1) = (id);                                                            \
        return object;                                                                             \
    }
#define NAME_CALLER(id) caller_##id,

EACH_CALLER(DEFINE_CALLER)
static struct block *(*const callers[])(void) = {EACH_CALLER(NAME_CALLER)};

/* A few callers are hot and most are not: the product of two draws leans towards 0. */
static inline size_t pick_caller(uint64_t *state)
{
    size_t first = random_below(state, COUNT_OF(callers));
    return first * (random_below(state, COUNT_OF(callers)) + 1) / COUNT_OF(callers);
}

static void serve_request(struct table *cache)
{
    struct block *held[200];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        size_t caller = pick_caller(&cache->random);
        struct block *object = callers[caller]();
        if (caller % 8 < 4)
            cache->sum += block_drop(object);
        else if (caller % 8 < 7)
            held[count++] = object;
        else
            *table_vacate(cache) = object;
    }
    for (size_t i = 0; i < count; i++)
        cache->sum += block_drop(held[i]);
}

uint64_t many_callers(struct worker worker)
{
    struct table cache = table_new(share_of(worker, 60000), 3 + worker.index);
    for (size_t left = share_of(worker, 25000); left > 0; left--)
        serve_request(&cache);
    return table_drop(&cache);
}
