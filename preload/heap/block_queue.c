#include "heap/block_queue.h"

/* The queues' words for the same shards lie together, so that a small process touches one page. */
static _Atomic uint64_t occupied[MAX_SHARDS / 64][QUEUE_COUNT];

static uint64_t bit_of(const struct shard *shard)
{
    return (uint64_t)1 << shard->number % 64;
}

void queue_remove(struct shard *shard, struct span *span)
{
    if (!block_is_queued(span))
        return;
    ring_remove(&span->link);
    if (!queue_oldest(shard, span->queue))
        atomic_fetch_and(&occupied[shard->number / 64][span->queue], ~bit_of(shard));
}

void queue_append(struct shard *shard, struct span *span, enum block_queue queue, uint64_t time)
{
    queue_remove(shard, span);
    if (!queue_oldest(shard, queue))
        atomic_fetch_or(&occupied[shard->number / 64][queue], bit_of(shard));
    span->queue = (uint8_t)queue;
    span->queued_at = time;
    ring_append(&shard->queues[queue], &span->link);
}

struct shard *queue_next_shard(enum block_queue queue, size_t first)
{
    for (size_t word = first / 64; word * 64 < shard_count(); word++) {
        uint64_t bits = occupied[word][queue] & UINT64_MAX << (word == first / 64 ? first % 64 : 0);
        if (bits)
            return shard_at(word * 64 + lowest_bit(bits));
    }
    return NULL;
}
