/*
 * generation: chunks of any size, laid down in order of birth.
 *
 * Invariant: no address below a block's top is handed out again until all of the block is
 * free.  So chunks that were born together stay together, with nothing younger among them,
 * and if they also die together they leave whole pages empty.  The price is that the space
 * between survivors is not reused.
 */
#ifndef MCXT_GENERATION_H
#define MCXT_GENERATION_H

#include "context.h"

struct generation {
    struct mcxt_context base;
    struct block *lists[1];
};

extern const struct context_methods generation_methods;

#endif
