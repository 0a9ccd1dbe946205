/* Random numbers that are the same on every run. */
#ifndef BENCH_RANDOM_H
#define BENCH_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* Knuth's 64-bit linear congruence, scaled to [0, limit): cheap beside the cheapest malloc. */
static inline size_t random_below(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(((*state >> 32) * limit) >> 32);
}

#endif
