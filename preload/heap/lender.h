/* Which of a shard's blocks may be allocated from, by the shard itself or by another. */
#ifndef MCXT_LENDER_H
#define MCXT_LENDER_H

#include "heap/shard.h"

extern MCXT_HIDDEN uint32_t process_fork_count;

/* In a forked child, which is to leave the holes in its parent's blocks alone. */
void lender_after_fork(void);

void lender_close_blocks(struct shard *shard);

/* Before any block of the shard is chosen.  Needs its lock. */
MCXT_FAST void lender_close_inherited_blocks(struct shard *shard)
{
    if (unlikely(shard->fork_count != process_fork_count))
        lender_close_blocks(shard);
}

/* Tries its lock, as the thread's second.  False if it is busy, or has no block to lend. */
bool lender_enter(struct shard *lender);
void lender_leave(struct shard *lender);

#endif
