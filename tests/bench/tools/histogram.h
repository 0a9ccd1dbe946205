/* Percentiles of any number of durations, in fixed memory and to within 3%. */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include <stdint.h>

/* A bucket is a power of two, and the top bits that are left of a value once divided by it. */
#define KEPT_BITS 6

struct histogram {
    uint64_t buckets[64 << KEPT_BITS];
    uint64_t count, highest;
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = value >> KEPT_BITS ? 64 - KEPT_BITS - (unsigned)__builtin_clzll(value) : 0;
    histogram->buckets[(shift << KEPT_BITS) + (value >> shift)]++;
    histogram->count++;
    if (value > histogram->highest)
        histogram->highest = value;
}

/* The value that at most one in `rarity` exceeds, rounded down to its bucket. */
static inline uint64_t histogram_tail(const struct histogram *histogram, uint64_t rarity)
{
    unsigned bucket = 0;
    uint64_t above = histogram->count - histogram->buckets[0];
    while (above > histogram->count / rarity)
        above -= histogram->buckets[++bucket];
    return (uint64_t)(bucket % (1U << KEPT_BITS)) << (bucket >> KEPT_BITS);
}

#endif
