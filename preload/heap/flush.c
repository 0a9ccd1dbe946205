#include "heap/flush.h"

#include "batch.h"
#include "heap/freed_mark.h"
#include "heap/purge.h"
#include "heap/residency.h"
#include "heap/thread_cache.h"
#include "learn/learner.h"

/* It is inspected again, in case two threads have freed it at once, or its header has changed. */
MCXT_FAST bool free_one(struct shard *shard, struct span *span, void *chunk)
{
    purge_note_frees(shard, 1, block_usable_size(span, chunk));
    clear_freed_mark(chunk);
    return block_vacate(span, chunk);
}

/* The same for chunks that keep their marks.  True if the block must change lists. */
MCXT_FAST bool free_tagged(struct shard *shard, struct run run)
{
    struct block *block = span_packed_block(run.span);
    uint32_t size = word_value(run.span->word);
    const uintptr_t *stray =
        slab_mark_vacant(block, run.span->word, run.span->start, run.slots, run.slots + run.count);
    if (unlikely(stray))
        chunk_misused(CHUNK_IS_FREE, slot_chunk(*stray));
    purge_note_frees(shard, run.count, size);
    learner_count(-(ptrdiff_t)(run.count * size));
    return slab_count_vacated(block, run.count * size) ||
           (int32_t)block->live <= run.span->recount_at;
}

/* The same for a bump's, at a third of the instructions. */
static MCXT_SLOW bool free_in_bump(struct shard *shard, struct run run)
{
    struct packed_bump_block *block = (struct packed_bump_block *)span_packed_block(run.span);
    const char *start = run.span->start;
    uint32_t bytes = 0;
    for (const uintptr_t *slot = run.slots; slot < run.slots + run.count; slot++) {
        char *chunk = slot_chunk(*slot);
        struct chunk_info info = bump_inspect(&block->base, 0, (uint32_t)(chunk - start));
        if (unlikely(info.state != CHUNK_IS_LIVE))
            chunk_misused(info.state, chunk);
        clear_freed_mark(chunk);
        bump_flip_marks(block, (uint32_t)(chunk - start), info.usable);
        bytes += info.usable;
    }
    purge_note_frees(shard, run.count, bytes / run.count);
    learner_count(-(ptrdiff_t)bytes);
    return bump_count_vacated(&block->base, bytes) ||
           (int32_t)block->base.live <= run.span->recount_at;
}

static bool free_untagged(struct shard *shard, struct run run)
{
    if (shard->type == POLICY_BUMP)
        return free_in_bump(shard, run);
    const struct block *block = span_block(run.span);
    uint32_t live = block->live;
    bool changes_list = false;
    for (unsigned i = 0; i < run.count; i++)
        changes_list |= free_one(shard, run.span, slot_chunk(run.slots[i]));
    learner_count((ptrdiff_t)block->live - live);
    return changes_list || (int32_t)block->live <= run.span->recount_at;
}

MCXT_FAST bool free_run(struct shard *shard, struct run run)
{
    return likely(shard->tags_pages) ? free_tagged(shard, run) : free_untagged(shard, run);
}

static MCXT_SLOW bool free_run_watched(struct shard *shard, const struct run *run)
{
    const struct block *block = span_block(run->span);
    uint32_t live = block->live;
    bool changes_list = free_run(shard, *run);
    counters_add_cached((ptrdiff_t)block->live - live);
    residency_publish_live(run->span);
    return changes_list;
}

/* No span is read, so the cache misses of scattered chunks overlap. */
unsigned flush_find_runs(const uintptr_t *slots, unsigned count, struct run runs[BATCH_MAX])
{
    struct run *run = runs;
    const struct span *last = NULL;
    uintptr_t page = 0;
    for (const uintptr_t *slot = slots; slot < slots + count; slot++) {
        if ((*slot ^ page) < BLOCK_UNIT)
            continue;
        page = *slot;
        struct span *span = address_map_get(slot_chunk(*slot));
        if (unlikely(!span))
            chunk_misused(CHUNK_IS_FREE, slot_chunk(*slot));
        if (span == last)
            continue;
        __builtin_prefetch(&span->shard);
        __builtin_prefetch((char *)&span->shard + CACHE_LINE);
        *run++ = (struct run){span, slot, 0};
        last = span;
    }
    const uintptr_t *end = slots + count;
    for (struct run *later = run; later-- > runs; end = later->slots)
        later->count = (unsigned)(end - later->slots);
    return (unsigned)(run - runs);
}

/* A cached chunk keeps its block, unless it has been freed twice. */
MCXT_FAST struct span *block_of(const struct run *run)
{
    if (unlikely(!span_is_block(run->span)))
        chunk_misused(CHUNK_IS_FREE, slot_chunk(*run->slots));
    return run->span;
}

size_t flush_runs(struct run *runs, unsigned count)
{
    size_t emptied = 0;
    for (unsigned others; count > 0; count = others) {
        struct shard *shard = shard_lock_for(block_of(runs));
        others = 0;
        for (const struct run *run = runs; run < runs + count; run++) {
            if (span_shard(block_of(run)) != shard)
                runs[others++] = *run;
            else if (unlikely(ledger) ? free_run_watched(shard, run) : free_run(shard, *run))
                emptied += block_settle(shard, run->span);
        }
        shard_unlock(shard);
    }
    if (emptied)
        purge_excess();
    return emptied;
}

size_t flush_chunk(void *chunk)
{
    struct span *span = address_map_get(chunk);
    if (unlikely(!span))
        chunk_misused(CHUNK_IS_FREE, chunk);
    return flush_runs(&(struct run){span, &(uintptr_t){(uintptr_t)chunk}, 1}, 1);
}

bool flush_resize(struct span *span, void *chunk, size_t size)
{
    struct shard *shard = shard_lock_for(span);
    struct block *block = span_block(span);
    uint32_t offset = (uint32_t)((char *)chunk - span->start), live = block->live;
    bool is_resized =
        !span->is_being_purged && context_methods(&shard->context)->resize(block, offset, size);
    learner_count((ptrdiff_t)block->live - live);
    if (block->live > live) {
        residency_touch(span, residency_pages_around(span, chunk, size, CHUNK_ALIGNMENT));
        block_note_refill(shard, span);
    }
    if (is_resized) {
        residency_publish(span);
        block_settle(shard, span);
    }
    shard_unlock(shard);
    return is_resized;
}
