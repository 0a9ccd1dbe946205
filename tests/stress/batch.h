/* A set of allocations with known contents.  Every operation checks what it touches. */
#ifndef MCXT_STRESS_BATCH_H
#define MCXT_STRESS_BATCH_H

#include "support.h"

#define BATCH_SLOTS 8192

struct item {
    void *memory; /* NULL in an empty slot */
    size_t size;
    unsigned char byte; /* never 0, which is what a page that was given back reads as */
};

struct batch {
    size_t bytes;
    struct item items[BATCH_SLOTS];
};

/* Allocates, resizes and frees at random, in all sizes and through every entry point. */
void batch_churn(struct batch *batch, uint64_t *random);

/* Fills the empty slots with megabytes of similar sizes from a few call sites. */
void batch_burst(struct batch *batch, uint64_t *random);

/* Reuses one size for long enough that the shim stops walking frames for it. */
void batch_recycle(struct batch *batch, uint64_t *random);

/* Frees all but scattered survivors, or everything. */
void batch_thin(struct batch *batch, uint64_t *random);
void batch_clear(struct batch *batch);

/* Deals neighbours out to both batches, so that two threads come to free into one block. */
void batch_mix(struct batch *one, struct batch *other, uint64_t *random);

#endif
