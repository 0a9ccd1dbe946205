/* Taking a batch of chunks out of an arena's blocks. */
#ifndef MCXT_REFILL_H
#define MCXT_REFILL_H

#include "batch.h"
#include "heap/residency.h"
#include "heap/shard.h"

struct refill {
    struct shard *shard; /* to try first; afterwards, the one that served */
    bool keeps_apart;    /* sites are being kept apart, so other sites' blocks are not just room */
    bool is_guest;       /* meanwhile: a slab's batch is coming from the cohort */
    unsigned takeovers;  /* meanwhile: of slabs' blocks, that the cohort has tried */
    size_t grown_bytes;  /* afterwards: of pages that were not resident */
    size_t held_bytes;   /* afterwards: by the shard */
    page_set was_absent; /* afterwards: in the first chunk's block, before that was cut */
    struct batch batch;  /* afterwards: empty only if out of memory */
};

/* Needs the gate.  Every chunk but the first has the freed mark. */
void refill_take(struct refill *refill);

#endif
