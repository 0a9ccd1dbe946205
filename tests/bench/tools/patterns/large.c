/* Single-threaded patterns of chunks that are too large, or too aligned, for a size class. */
#include <string.h>

#include "blocks.h"
#include "patterns.h"

/* buffers: 2 to 6 MB, filled and dropped.  From 8 MB jemalloc purges at once and takes 15 times as
 * long as glibc, and that one row would then decide its mean. */
uint64_t buffers(struct worker worker)
{
    uint64_t random = 4 + worker.index;
    uint64_t sum = 0;
    for (size_t left = share_of(worker, 5500); left > 0; left--) {
        size_t size = 2 * MIB + random_below(&random, 4 * MIB);
        void *buffer = memset(checked(malloc(size)), 'x', size);
        sum += ((unsigned char *)buffer)[random_below(&random, size)] + size;
        free(buffer);
    }
    return sum;
}

static size_t big_size(uint64_t *state)
{
    return 5 * MIB + random_below(state, 20 * MIB);
}

/* big-buffers: random replacement among 16 buffers of 5 to 25 MiB, or one for each copy. */
uint64_t big_buffers(struct worker worker)
{
    size_t count = share_of(worker, 16);
    struct table table = table_new(count ? count : 1, 9 + worker.index);
    table_churn(&table, share_of(worker, 384), big_size);
    return table_drop(&table);
}

/* 64 bytes to 2 MiB.  The lower of two draws makes cache lines common and huge pages rare. */
static size_t pick_alignment(uint64_t *state)
{
    size_t first = random_below(state, 16);
    size_t second = random_below(state, 16);
    return (size_t)64 << (first < second ? first : second);
}

static struct block *block_new_aligned(size_t alignment, size_t size)
{
    void *memory;
    if (posix_memalign(&memory, alignment, size) != 0)
        errx(1, "out of memory");
    if ((uintptr_t)memory % alignment != 0)
        errx(1, "%p is not aligned to %zu bytes", memory, alignment);
    return block_stamp(memory, size);
}

/* aligned: random replacement among 2,000 over-aligned chunks of 64 bytes to 8 KiB. */
uint64_t aligned(struct worker worker)
{
    struct table table = table_new(share_of(worker, 2000), 10 + worker.index);
    for (size_t left = share_of(worker, 1000000); left > 0; left--) {
        struct block **slot = table_vacate(&table);
        size_t alignment = pick_alignment(&table.random);
        *slot = block_new_aligned(alignment, (size_t)64 << random_below(&table.random, 8));
    }
    return table_drop(&table);
}
