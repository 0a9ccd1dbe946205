/*
 * What the patterns allocate.  Every block is written when it is made and read when it is freed, so
 * an allocator pays for its cache misses and page faults.  What is read goes into a checksum that
 * must be the same under every allocator.
 */
#ifndef BENCH_BLOCKS_H
#define BENCH_BLOCKS_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>

#include "../random.h"

#define NOINLINE __attribute__((noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* 16 to 512 bytes, each doubling as likely as the next, since programs favour small sizes. */
static inline size_t small_size(uint64_t *state)
{
    size_t least = (size_t)16 << random_below(state, 5);
    return least + random_below(state, least);
}

static inline size_t medium_size(uint64_t *state)
{
    return KIB + random_below(state, 31 * KIB);
}

static inline void *checked(void *memory)
{
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

/* The start of a block of at least 16 bytes. */
struct block {
    size_t size;
};

/* Writes both ends and every kilobyte.  Filling it all would time memset and little else. */
static inline struct block *block_stamp(void *memory, size_t size)
{
    unsigned char *bytes = memory;
    for (size_t at = KIB; at < size; at += KIB)
        bytes[at] = 1;
    bytes[size - 1] = (unsigned char)size;
    struct block *block = memory;
    block->size = size;
    return block;
}

static inline struct block *block_new(size_t size)
{
    return block_stamp(checked(malloc(size)), size);
}

/* Returns the block's share of the checksum. */
static inline uint64_t block_drop(struct block *block)
{
    if (!block)
        return 0;
    uint64_t sum = block->size + ((unsigned char *)block)[block->size - 1];
    free(block);
    return sum;
}

/* A live set, with the state of whoever works on it. */
struct table {
    struct block **slots;
    size_t count;
    uint64_t random;
    uint64_t sum;
};

static inline struct table table_new(size_t count, uint64_t seed)
{
    return (struct table){checked(calloc(count, sizeof(void *))), count, seed, 0};
}

/* Empties a random slot and returns it. */
static inline struct block **table_vacate(struct table *table)
{
    struct block **slot = &table->slots[random_below(&table->random, table->count)];
    table->sum += block_drop(*slot);
    return slot;
}

static inline void table_churn(struct table *table, size_t steps, size_t (*next_size)(uint64_t *))
{
    for (size_t i = 0; i < steps; i++) {
        struct block **slot = table_vacate(table);
        *slot = block_new(next_size(&table->random));
    }
}

static inline uint64_t table_drop(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        table->sum += block_drop(table->slots[i]);
    free(table->slots);
    return table->sum;
}

#endif
