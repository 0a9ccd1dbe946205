#include "heap/walk.h"

#include "heap/freed_mark.h"
#include "heap/purge.h"
#include "heap/residency.h"
#include "pages/page_tag.h"

struct visitor {
    void (*visit)(const struct span *, void *);
    void *argument;
};

static void visit_block(struct block *block, void *argument)
{
    const struct visitor *visitor = argument;
    visitor->visit(block_span(block), visitor->argument);
}

void walk_blocks(void (*visit)(const struct span *span, void *argument), void *argument)
{
    struct visitor visitor = {visit, argument};
    for (size_t number = 0; number < shard_count(); number++) {
        struct shard *shard = shard_at(number);
        shard_lock(shard);
        context_visit_blocks(&shard->context, visit_block, &visitor);
        shard_unlock(shard);
    }
}

/* A page has a tag only if it is resident, and then each vacant chunk in it has the mark. */
static void verify_page(const struct span *span, uint32_t page)
{
    const char *start = span->start + (size_t)page * BLOCK_UNIT;
    bool is_tagged = page < 16 && span->tagged_pages >> page & 1;
    MCXT_ASSERT(address_map_get(start) == span);
    MCXT_ASSERT(page_size_class(start) == (is_tagged ? span_shard(span)->size_class : 0));
    MCXT_ASSERT(!is_tagged || !(residency_absent(span) >> page & 1));
    for (const char *chunk = start; is_tagged && chunk < start + BLOCK_UNIT;
         chunk += CHUNK_ALIGNMENT)
        MCXT_ASSERT(block_inspect(span, chunk).state != CHUNK_IS_FREE || has_freed_mark(chunk));
}

struct shard_totals {
    const struct shard *shard;
    size_t held_bytes, idle_blocks;
};

static void verify_block(struct block *block, void *argument)
{
    struct shard_totals *totals = argument;
    const struct span *span = block_span(block);
    MCXT_ASSERT(span->kind == SPAN_CUT && span->size == block->size && span_block(span) == block);
    MCXT_ASSERT(span_shard(span) == totals->shard && block->context == &totals->shard->context);
    MCXT_ASSERT(block_is_current(block) ? !block->link : *block->link == block);
    MCXT_ASSERT(!span->is_being_purged || !block_is_current(block));
    MCXT_ASSERT(context_methods(block->context)->count_live(block) == block->live);
    MCXT_ASSERT(page_set_bytes(residency_absent(span)) == span->size - residency_bytes(span));
    MCXT_ASSERT((span->idle_bytes > 0) == (block_is_queued(span) && span->queue == QUEUE_IDLE));
    MCXT_ASSERT(block_is_queued(span) || span->is_being_purged || block_is_current(block) ||
                span->recount_at == AT_NEXT_FREE);
    for (uint32_t page = 0; page < span->size / BLOCK_UNIT; page++)
        verify_page(span, page);
    totals->held_bytes += block->size;
    totals->idle_blocks += span->idle_bytes > 0;
}

static void verify_shard(struct shard *shard)
{
    struct shard_totals totals = {.shard = shard};
    context_visit_blocks(&shard->context, verify_block, &totals);
    for (const struct ring *member = ring_newest(&shard->queues[QUEUE_IDLE]); member;
         member = ring_older(&shard->queues[QUEUE_IDLE], member))
        totals.idle_blocks--;
    MCXT_ASSERT(totals.held_bytes == shard->context.held_bytes && totals.idle_blocks == 0);
    MCXT_ASSERT(shard->next_sibling->arena == shard->arena && !shard->released);
}

void walk_verify_heap(void)
{
    for (size_t number = 0; ASSERTIONS_ARE_ON && number < shard_count(); number++) {
        struct shard *shard = shard_at(number);
        shard_lock(shard);
        verify_shard(shard);
        shard_unlock(shard);
    }
}
