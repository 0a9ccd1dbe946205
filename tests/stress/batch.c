#include "batch.h"

#include <malloc.h>

#define BATCH_BYTES (4 * MIB)
#define CHURN_STEPS 2000
#define RECYCLE_STEPS 12000

/*
 * ThreadSanitizer is slow by the byte, and what it needs is many calls.  In that build an
 * alignment above a page would only test the sanitizer's own malloc.
 */
#ifdef __SANITIZE_THREAD__
#define MAX_WRITTEN 64
#define MAX_ALIGNMENT_LOG2 12
#else
#define MAX_WRITTEN SIZE_MAX
#define MAX_ALIGNMENT_LOG2 16
#endif

/* Mostly small, and often next to a power of two, where allocators change their method. */
static size_t random_size(uint64_t *random)
{
    size_t kind = random_below(random, 1000);
    size_t log2 = random_below(random, kind < 850 ? 11 : kind < 990 ? 18 : 23);
    if (log2 > 4 && random_below(random, 4) == 0)
        return ((size_t)1 << log2) - 17 + random_below(random, 35);
    return random_below(random, (size_t)2 << log2);
}

static void verify(const struct item *item, size_t size)
{
    REQUIRE(is_filled_with(item->memory, min_size(size, MAX_WRITTEN), item->byte),
            "the %zu bytes at %p have changed", size, item->memory);
}

static void fill(struct batch *batch, struct item *item, void *memory, size_t size,
                 uint64_t *random)
{
    REQUIRE(memory && (uintptr_t)memory % (size < 16 ? 8 : 16) == 0, "got %p for %zu bytes", memory,
            size);
    if (random_below(random, 4) == 0) {
        size_t usable = malloc_usable_size(memory);
        REQUIRE(usable >= size, "only %zu of %zu bytes are usable", usable, size);
        size = usable;
    }
    batch->bytes += size - item->size;
    *item = (struct item){memory, size, (unsigned char)(1 + random_below(random, 255))};
    memset(memory, item->byte, min_size(size, MAX_WRITTEN));
}

static void drop(struct batch *batch, struct item *item)
{
    verify(item, item->size);
    errno = EDOM;
    free(item->memory);
    REQUIRE(errno == EDOM, "free changed errno to %d", errno);
    batch->bytes -= item->size;
    *item = (struct item){0};
}

static void *allocate_aligned(size_t size, uint64_t *random)
{
    size_t alignment = (size_t)8 << random_below(random, MAX_ALIGNMENT_LOG2 - 2);
    void *memory = NULL;
    if (random_below(random, 2))
        memory = memalign(alignment, size);
    else
        REQUIRE(posix_memalign(&memory, alignment, size) == 0, "posix_memalign failed");
    REQUIRE((uintptr_t)memory % alignment == 0, "%p is not aligned to %zu", memory, alignment);
    return memory;
}

static void *allocate_somehow(size_t size, uint64_t *random)
{
    size_t kind = random_below(random, 8);
    if (kind == 0)
        return allocate_aligned(size, random);
    if (kind == 1)
        return realloc(NULL, size);
    if (kind > 3)
        return malloc(size);
    void *memory = calloc(1, size);
    REQUIRE(memory && is_filled_with(memory, min_size(size, MAX_WRITTEN), 0),
            "calloc(%zu) gave no zeros", size);
    return memory;
}

static void resize(struct batch *batch, struct item *item, uint64_t *random)
{
    size_t near = item->size / 2 + random_below(random, item->size + 32);
    size_t size = 1 + (random_below(random, 2) ? near : random_size(random));
    verify(item, item->size);
    item->memory = realloc(item->memory, size);
    REQUIRE(item->memory, "realloc to %zu bytes failed", size);
    verify(item, min_size(size, item->size));
    fill(batch, item, item->memory, size, random);
}

void batch_churn(struct batch *batch, uint64_t *random)
{
    size_t window = (size_t)BATCH_SLOTS >> random_below(random, 10);
    for (int step = 0; step < CHURN_STEPS; step++) {
        struct item *item = &batch->items[random_below(random, window)];
        bool has_room = batch->bytes < 2 * BATCH_BYTES;
        if (!item->memory && has_room) {
            size_t size = random_size(random);
            fill(batch, item, allocate_somehow(size, random), size, random);
        } else if (item->memory && has_room && random_below(random, 3) == 0) {
            resize(batch, item, random);
        } else if (item->memory) {
            drop(batch, item);
        }
    }
}

/* The store keeps the call from being a jump, and the three from being merged. */
#define DEFINE_SITE(name, mark)                                                                    \
    static MCXT_SLOW void *name(size_t size)                                                       \
    {                                                                                              \
        volatile char *memory = malloc(size);                                                      \
        if (memory)                                                                                \
            *memory = (mark);                                                                      \
        return (void *)memory;                                                                     \
    }

DEFINE_SITE(burst_first, 1)
DEFINE_SITE(burst_second, 2)
DEFINE_SITE(burst_third, 3)

void batch_burst(struct batch *batch, uint64_t *random)
{
    static void *(*const sites[])(size_t) = {burst_first, burst_second, burst_third};
    size_t size = (size_t)24 << random_below(random, 9);
    size_t spread = random_below(random, 2) ? 1 : 48;
    for (size_t i = 0; i < BATCH_SLOTS && batch->bytes < BATCH_BYTES; i++) {
        size_t wanted = size + random_below(random, spread);
        if (!batch->items[i].memory)
            fill(batch, &batch->items[i], sites[random_below(random, COUNT_OF(sites))](wanted),
                 wanted, random);
    }
}

void batch_recycle(struct batch *batch, uint64_t *random)
{
    size_t size = (size_t)384 << random_below(random, 2);
    for (int step = 0; step < RECYCLE_STEPS; step++) {
        struct item *item = &batch->items[random_below(random, 64)];
        if (item->memory)
            drop(batch, item);
        fill(batch, item, malloc(size), size, random);
    }
}

void batch_thin(struct batch *batch, uint64_t *random)
{
    size_t one_in = (size_t)2 << random_below(random, 10);
    size_t odd_stride = random_below(random, 2) ? 1 : 2 * random_below(random, BATCH_SLOTS) + 1;
    for (size_t i = 0; i < BATCH_SLOTS; i++) {
        struct item *item = &batch->items[i * odd_stride % BATCH_SLOTS];
        if (item->memory && random_below(random, one_in) != 0)
            drop(batch, item);
    }
}

void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < BATCH_SLOTS; i++)
        if (batch->items[i].memory)
            drop(batch, &batch->items[i]);
}

void batch_mix(struct batch *one, struct batch *other, uint64_t *random)
{
    for (size_t i = 0; i < BATCH_SLOTS; i += 1 + random_below(random, 3)) {
        struct item mine = one->items[i], theirs = other->items[i];
        one->items[i] = theirs;
        other->items[i] = mine;
        one->bytes += theirs.size - mine.size;
        other->bytes += mine.size - theirs.size;
    }
}
