/*
 * Giving back the empty pages of blocks that are still in use.
 *
 * A free does not look for empty pages.  They are counted when a block's live bytes have fallen by
 * a quarter, and a block that has some is idle.  When the idle pages of the whole process pass
 * their allowance, those that have waited longest are purged, by whichever thread notices.  A block
 * that is on its way to being empty seldom waits that long.
 *
 * Any other block that has changed since it was last counted is stale, and is counted once time has
 * passed.  So no empty page is missed, and nothing ever has to look at the whole heap.
 */
#ifndef MCXT_PURGE_H
#define MCXT_PURGE_H

#include "heap/block.h"
#include "heap/block_queue.h"

/* For a span's `recount_at`: the next free is to make the block stale. */
#define AT_NEXT_FREE INT32_MAX

/* These need the shard's lock. */

/*
 * After frees have taken a block past one of its thresholds, or it has stopped being current:
 * releases it, or files it and counts its empty pages.  Returns the bytes that have become free to
 * go.
 */
size_t block_settle(struct shard *shard, struct span *span);

/* After chunks have been cut from a block. */
void block_note_refill(struct shard *shard, struct span *span);

/* Gives a block that is not current to another shard of its class.  Needs both locks. */
void block_hand_over(struct span *span, struct shard *from, struct shard *to);

/*
 * Freeing a structure in random order would have each block purged again and again, a page or two
 * at a time.  So frees earn the system calls for that: by their bytes, and by the time they take.
 */
#define CREDIT_PER_CALL (28 * KIB)
#define CREDIT_PER_FREE 384

MCXT_FAST void purge_note_frees(struct shard *shard, size_t count, size_t usable)
{
    shard->purge_credit += (ptrdiff_t)(count * (usable + CREDIT_PER_FREE));
}

MCXT_FAST void purge_note_allocations(struct shard *shard, size_t count, size_t usable)
{
    ptrdiff_t left = shard->purge_credit - (ptrdiff_t)(count * (usable + CREDIT_PER_FREE));
    shard->purge_credit = left > 0 ? left : 0;
}

/* These need the gate, and no lock. */

/* Brings the idle pages back within their allowance, if it is worth a look. */
void purge_excess(void);

/* The same after the heap has grown, which leaves less room for them. */
void purge_for_growth(void);

/* The same, and counts stale blocks in proportion to `elapsed_ms`.  False if it had to leave some.
 */
bool purge_after_time(uint64_t now, uint64_t elapsed_ms);

/* Whether there are stale blocks. */
bool purge_is_pending(void);

/* Purges every empty page, counted or not.  True if there were any. */
bool purge_all(void);

#endif
