/*
 * How the cohort and the small slabs share room.  The cohort takes over the blocks that slabs have
 * left half free.  While it is idle, slabs' chunks are guests in its holes.
 */
#ifndef MCXT_COHORT_H
#define MCXT_COHORT_H

#include "batch.h"
#include "heap/shard.h"

/* Gives the cohort's shard a slab's block, or returns NULL.  Drops the shard's lock. */
struct block *cohort_take_over_block(struct shard *shard);

/* The cohort's shard, if a batch for `own` could come from that instead; or else NULL. */
struct shard *cohort_host_for(const struct shard *own, const struct batch *batch);

/* Whether it has been busy enough of late to keep its holes to itself. */
bool cohort_claims_holes(void);

/* These two decide that.  The second is for a batch that had a host. */
void cohort_note_range(size_t bytes);
void cohort_note_slab_growth(size_t bytes);

#endif
