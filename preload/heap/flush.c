#include "heap/flush.h"

#include "batch.h"
#include "heap/freed_mark.h"
#include "heap/purge.h"
#include "heap/residency.h"

/* It is inspected again, in case two threads have freed it at once, or its header has changed. */
MCXT_FAST size_t free_in_block(struct shard *shard, struct span *span, void *chunk)
{
    purge_note_free(shard, block_usable_size(span, chunk));
    if (!shard->tags_pages)
        clear_freed_mark(chunk);
    bool changes_list = block_vacate(span, chunk);
    if (likely(!changes_list && (int32_t)span_block(span)->live > span->recount_at))
        return 0;
    return block_settle(shard, span);
}

MCXT_FAST struct span *span_of_cached(const void *chunk)
{
    struct span *span = address_map_get(chunk);
    if (unlikely(!span || !span_is_block(span)))
        chunk_misused(CHUNK_IS_FREE, chunk);
    return span;
}

size_t flush_chunks(void **chunks, unsigned count)
{
    size_t emptied = 0;
    while (count > 0) {
        struct shard *shard = shard_lock_for(span_of_cached(chunks[0]));
        unsigned others = 0;
        for (unsigned i = 0; i < count; i++) {
            struct span *span = span_of_cached(chunks[i]);
            if (span_shard(span) == shard)
                emptied += free_in_block(shard, span, chunks[i]);
            else
                chunks[others++] = chunks[i];
        }
        shard_unlock(shard);
        count = others;
    }
    if (emptied)
        purge_excess();
    return emptied;
}

bool flush_resize(struct span *span, void *chunk, size_t size)
{
    struct shard *shard = shard_lock_for(span);
    struct block *block = span_block(span);
    uint32_t offset = (uint32_t)((char *)chunk - span->start), live = block->live;
    bool is_resized =
        !span->is_being_purged && context_methods(&shard->context)->resize(block, offset, size);
    if (block->live > live) {
        residency_touch(span, residency_pages_around(span, chunk, size, CHUNK_ALIGNMENT));
        block_note_refill(shard, span);
    }
    if (is_resized)
        block_settle(shard, span);
    shard_unlock(shard);
    return is_resized;
}
