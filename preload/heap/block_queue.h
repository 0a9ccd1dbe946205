/*
 * The blocks that may have pages to give back.  A queue for the whole process would need a lock
 * that all threads take, so each shard has its own two, and a bitmap tells which are not empty.
 */
#ifndef MCXT_BLOCK_QUEUE_H
#define MCXT_BLOCK_QUEUE_H

#include "heap/shard.h"

/* These need the shard's lock.  A block is in one queue at most. */

static inline bool block_is_queued(const struct span *span)
{
    return span->link.next != NULL;
}

static inline struct span *queue_oldest(const struct shard *shard, enum block_queue queue)
{
    return (struct span *)ring_oldest(&shard->queues[queue]);
}

/* Puts a block at the end of a queue, even if it was in that one.  `time` is the caller's own. */
void queue_append(struct shard *shard, struct span *span, enum block_queue queue, uint64_t time);

/* Does nothing if the block is in neither. */
void queue_remove(struct shard *shard, struct span *span);

/* The first shard from number `first` on that has blocks in this queue, or NULL.  Needs no lock. */
struct shard *queue_next_shard(enum block_queue queue, size_t first);

#endif
