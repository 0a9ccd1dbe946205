/* Many call sites from little code: each of 32 functions calls each of 32 others. */
#include "support.h"

typedef char *allocator(size_t size);

#define EIGHT(each, n)                                                                             \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define THIRTY_TWO(each) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4)

/* The store keeps the compiler from making a tail call, and from merging the functions. */
#define DEFINE_PAIR(n)                                                                             \
    static char *inner_##n(size_t size)                                                            \
    {                                                                                              \
        return marked(malloc(size), n);                                                            \
    }                                                                                              \
    static char *outer_##n(allocator *inner, size_t size)                                          \
    {                                                                                              \
        return marked(inner(size), n);                                                             \
    }
#define LIST_PAIR(n) {inner_##n, outer_##n},

static char *marked(char *block, char mark)
{
    require(block);
    *block = mark;
    return block;
}

THIRTY_TWO(DEFINE_PAIR)

static const struct {
    allocator *inner;
    char *(*outer)(allocator *inner, size_t size);
} pairs[] = {THIRTY_TWO(LIST_PAIR)};

_Static_assert(COUNT(pairs) * COUNT(pairs) == SITE_COUNT, "each pair of functions is one site");

void *malloc_at_site(size_t site, size_t size)
{
    return pairs[site % SITE_COUNT / COUNT(pairs)].outer(pairs[site % COUNT(pairs)].inner, size);
}
