/*
 * Giving back the empty pages of blocks that are still in use.
 *
 * A free does not look for empty pages.  They are counted when a block's live bytes have fallen by
 * a quarter, and a block that has some is idle.  When the idle pages of the whole process pass
 * their allowance, those that have waited longest are purged, by whichever thread notices.  A block
 * that is on its way to being empty seldom waits that long.
 */
#ifndef MCXT_PURGE_H
#define MCXT_PURGE_H

#include "heap/block.h"
#include "heap/shard.h"

/* These need the shard's lock. */

/*
 * After frees have taken a block past one of its thresholds, or it has stopped being current:
 * releases it, or files it and counts its empty pages.  Returns the bytes that have become free to
 * go.
 */
size_t block_settle(struct shard *shard, struct span *span);

void block_set_idle_bytes(struct shard *shard, struct span *span, size_t bytes);

/* After chunks have been cut from a block. */
MCXT_FAST void block_note_refill(struct span *span)
{
    int32_t recount_at = (int32_t)(span_block(span)->live / 4 * 3);
    if (recount_at > span->recount_at)
        span->recount_at = recount_at;
    span->was_refilled = true;
}

/* These need the gate, and no lock. */

/* Brings the idle pages back within their allowance, if it is worth a look. */
void purge_excess(void);

/* The same after some time has passed, when the allowance may have shrunk. */
void purge_after_decay(void);

/* Makes up for faulting in a new block, so that idle pages do not add to the peak. */
void purge_for_growth(size_t bytes);

/* Purges every empty page, counted or not.  True if there were any. */
bool purge_all(void);

#endif
