/*
 * Giving back the empty pages of blocks that are still in use.
 *
 * A free does not look for empty pages.  It only stops when the block's live count has fallen
 * by a set fraction, and puts the block in a queue with an estimate of what is idle in it.
 * When the estimates of the whole process pass their allowance, the blocks that have waited
 * longest are swept.  A block that is on its way to being empty seldom waits that long.
 *
 * Everything here needs the heap's lock.
 */
#ifndef MCXT_SWEEP_H
#define MCXT_SWEEP_H

#include "heap/heap.h"
#include "pages/span.h"

static inline struct span *heap_oldest_span(const struct heap *heap, enum heap_queue queue)
{
    return (struct span *)ring_oldest(&heap->queues[queue]);
}

/* Moves a span to the queue that its owner flags and its idle bytes call for. */
void span_requeue(struct heap *heap, struct span *span);
void span_unqueue(struct heap *heap, struct span *span);

/* For a block that is not current: estimates its idle bytes, and sets when to look again. */
void span_reassess(struct heap *heap, struct span *span);

/* For a block that has just become current. */
void span_begin_use(struct heap *heap, struct span *span);

/* Then this, unless only its resident pages are to be used. */
void span_use_wholly(struct heap *heap, struct span *span);

/* Ends a slow path: sweeps whatever is due, among the blocks that the caller may touch. */
void heap_tidy(struct heap *heap);

/* For the owner.  Makes up for faulting in `bytes` by sweeping as much, if there is that. */
void heap_sweep_for_growth(struct heap *heap, size_t bytes);

/* For the owner, now and then: sweeps the current blocks and every queued one. */
void heap_sweep_round(struct heap *heap);

/* Sweeps all of those, due or not.  Returns the bytes given back. */
size_t heap_sweep_all(struct heap *heap);

#endif
