#include "heap/sweep.h"

#include "heap/ownership.h"
#include "heap/publish.h"
#include "heap/shelf.h"
#include "pages/page_heap.h"

/* A heap may keep this much idle even when others have used up the process's allowance. */
#define IDLE_FLOOR (128 * KIB)

/* Sweeping a current block for less than this would mostly take pages that are about to be used. */
#define CURRENT_IDLE_MIN (2 * (size_t)BLOCK_UNIT)

/* Besides on their owner's rounds, current blocks are swept when it has freed this much. */
#define CURRENTS_SHRINKAGE (1 * MIB)

/* Fragments are not worth a visit until they come to this fraction of what is live. */
#define IDLE_DIVISOR 8

/* An eighth of the smallest allowance. */
#define IDLE_REPORT_STEP ((ptrdiff_t)(64 * KIB))

#define NEVER (-1)

static void set_idle(struct heap *heap, struct span *span, size_t idle)
{
    if (idle == span->idle)
        return;
    ptrdiff_t change = (ptrdiff_t)idle - (ptrdiff_t)span->idle;
    heap->idle_bytes[span->queue] += (size_t)change;
    heap->unreported_idle += change;
    span->idle = (uint32_t)idle;
}

static void move_to_queue(struct heap *heap, struct span *span, enum heap_queue queue)
{
    if (queue == span->queue)
        return;
    ring_remove(&span->link);
    if (queue != QUEUE_NONE)
        ring_append(&heap->queues[queue], &span->link);
    heap->idle_bytes[span->queue] -= span->idle;
    heap->idle_bytes[queue] += span->idle;
    span->queue = (uint8_t)queue;
}

static enum heap_queue queue_for(const struct span *span)
{
    uintptr_t owner = span_owner(span);
    if (owner & OWNER_REMOTE)
        return QUEUE_REMOTE;
    if (block_is_current(span_block(span)))
        return QUEUE_NONE;
    if (owner & OWNER_OPEN)
        return span->idle ? QUEUE_OPEN_IDLE : QUEUE_NONE;
    return span->idle ? QUEUE_BIASED_IDLE : QUEUE_BIASED;
}

void span_requeue(struct heap *heap, struct span *span)
{
    move_to_queue(heap, span, queue_for(span));
}

void span_unqueue(struct heap *heap, struct span *span)
{
    set_idle(heap, span, 0);
    move_to_queue(heap, span, QUEUE_NONE);
}

/* Live chunks may lie on pages that were never touched, hence the floor of zero. */
static size_t resident_free_bytes(const struct span *span)
{
    size_t resident = residency_bytes(span), live = span_live_bytes(span);
    return resident > live ? resident - live : 0;
}

/* The free bytes on resident pages, less those that the last sweep had to leave. */
static size_t estimate_idle(struct span *span)
{
    size_t unused = resident_free_bytes(span);
    span->pinned = (uint32_t)min_size(span->pinned, unused);
    return unused - span->pinned;
}

/*
 * Steps in proportion make a dozen stops in a block's life, and leave unseen no more than a
 * third of what is still live.  A queued block will be looked at anyway, so it can stride.
 */
static void set_watch(struct span *span)
{
    const struct block *block = span_block(span);
    uint32_t live = block_live(block);
    span->watch = (int32_t)(span->idle ? live / 2 : live * 3 / 4);
    if (word_method(span->word) == METHOD_SLAB) {
        int32_t threshold = ((const struct packed_slab_block *)block)->threshold;
        span->watch = threshold > span->watch ? threshold : span->watch;
    }
}

void span_reassess(struct heap *heap, struct span *span)
{
    size_t idle = estimate_idle(span);
    set_idle(heap, span, idle >= span_live_bytes(span) / IDLE_DIVISOR ? idle : 0);
    set_watch(span);
    span_publish_use(span);
    span_requeue(heap, span);
}

void span_begin_use(struct heap *heap, struct span *span)
{
    span_unqueue(heap, span);
    span->watch = NEVER;
}

void span_use_wholly(struct heap *heap, struct span *span)
{
    if (word_method(span->word) != METHOD_SLAB)
        return;
    size_t touched = residency_use_all(span);
    heap->refaulted_bytes += span->swept ? touched : 0;
    span->pinned = 0;
    span_publish_use(span);
}

static size_t sweep(struct span *span)
{
    const struct block *block = span_block(span);
    if (!block_is_current(block))
        heap_note_drop(lane_of(block->context)->heap, estimate_idle(span));
    size_t bytes = residency_discard_holes(span);
    span->pinned = (uint32_t)resident_free_bytes(span);
    span->swept = true;
    span_publish_use(span);
    return bytes;
}

static size_t sweep_oldest(struct heap *heap, enum heap_queue queue)
{
    struct span *span = heap_oldest_span(heap, queue);
    size_t bytes = sweep(span);
    span_reassess(heap, span);
    return bytes;
}

static bool may_touch_biased(const struct heap *heap)
{
    return heap == own_heap || heap->state != HEAP_OWNED;
}

/* In steps, so that threads do not fight over the process's total at every slow path. */
static void report_idle(struct heap *heap)
{
    if (heap->unreported_idle < IDLE_REPORT_STEP && heap->unreported_idle > -IDLE_REPORT_STEP)
        return;
    pages_add_idle(heap->unreported_idle);
    heap->unreported_idle = 0;
}

static MCXT_SLOW void sweep_excess(struct heap *heap, enum heap_queue queue)
{
    size_t floor = heap->state == HEAP_OWNED ? IDLE_FLOOR : 0, bytes = 0;
    while (heap->idle_bytes[queue] > floor && pages_idle_is_excessive()) {
        bytes += sweep_oldest(heap, queue);
        report_idle(heap);
    }
    heap->shrunk_bytes += bytes;
    if (bytes)
        pages_note_sweep(bytes);
}

/* A slab may have filled and emptied since it was last seen: `forget` allows for that. */
static size_t sweep_currents(struct heap *heap, bool forget)
{
    size_t bytes = 0;
    if (heap == own_heap) /* An inherited heap's shelves point into blocks that have moved on. */
        shelves_close(heap);
    for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
        struct span *span = lane->current;
        if (span && forget)
            span->pinned = 0;
        if (span && estimate_idle(span) >= CURRENT_IDLE_MIN)
            bytes += sweep(span);
    }
    heap->shrunk_bytes = 0;
    return bytes;
}

void heap_sweep_for_growth(struct heap *heap, size_t bytes)
{
    for (enum heap_queue queue = QUEUE_BIASED_IDLE; queue <= QUEUE_OPEN_IDLE; queue++) {
        size_t keep = heap->idle_bytes[queue] - min_size(heap->idle_bytes[queue], bytes);
        while (heap->idle_bytes[queue] > max_size(keep, IDLE_FLOOR))
            sweep_oldest(heap, queue);
    }
}

void heap_sweep_round(struct heap *heap)
{
    for (enum heap_queue queue = QUEUE_BIASED_IDLE; queue <= QUEUE_OPEN_IDLE; queue++)
        while (heap_oldest_span(heap, queue))
            sweep_oldest(heap, queue);
    sweep_currents(heap, true);
}

void heap_tidy(struct heap *heap)
{
    report_idle(heap);
    if (pages_idle_is_excessive()) {
        sweep_excess(heap, QUEUE_OPEN_IDLE);
        if (may_touch_biased(heap))
            sweep_excess(heap, QUEUE_BIASED_IDLE);
    }
    if (!may_touch_biased(heap))
        return;
    if (heap->refaulted_bytes) {
        pages_note_refault(heap->refaulted_bytes);
        heap->refaulted_bytes = 0;
    }
    if (heap->shrunk_bytes >= CURRENTS_SHRINKAGE && heap->shrunk_bytes >= pages_cache_limit())
        sweep_currents(heap, false);
}

struct full_sweep {
    struct heap *heap;
    size_t bytes;
};

static void sweep_if_allowed(struct block *block, void *argument)
{
    struct full_sweep *full = argument;
    struct span *span = span_of_block(block);
    if (!may_touch_biased(full->heap) && !(span_owner(span) & OWNER_OPEN))
        return;
    if (estimate_idle(span) == 0)
        return;
    full->bytes += sweep(span);
    if (!block_is_current(block))
        span_reassess(full->heap, span);
}

size_t heap_sweep_all(struct heap *heap)
{
    struct full_sweep full = {.heap = heap};
    for (struct lane *lane = heap->lanes; lane; lane = lane->next)
        context_visit_blocks(&lane->context, sweep_if_allowed, &full);
    return full.bytes;
}
