/*
 * Who may touch what.
 *
 * A heap's lock guards its contexts' lists, which block is current, its queues, and every
 * change to the `owner` of its spans.  The state inside a block (bitmap, holes, headers,
 * `live`) is guarded in one of two ways:
 *
 *   Biased.  `owner` is the heap's address and nothing more.  Only the heap's thread writes
 *   the block, and it needs no lock.  Current blocks are always biased.
 *
 *   Open.  OWNER_OPEN is set, or the heap has no thread.  Whoever holds the lock may write the
 *   block.  Only the owner opens a block, since only it knows that it is not in the middle of
 *   a free; it does so as it grows, so that a burst which others free can go back while it
 *   sleeps.  Its own next free biases the block again.
 *
 * Another thread frees into a biased block by leaving the chunk in the span's remote set
 * (remote.h).  The first to do so takes the lock, to queue the span and set OWNER_REMOTE; the
 * rest take one compare-and-swap, which fails if the set has been collected meanwhile.  The
 * owner collects before its heap grows much, and on its rounds.  A chunk that would bring the set
 * up to `live` shows that the owner has none there to be freeing, so unless the block is current
 * that thread collects and releases the block itself.
 *
 * A chunk on a shelf or the rack (shelf.h) is simply live, as far as any of this goes.
 *
 * A span is only ever reached through a chunk that is still counted in `live`, or from its
 * heap's lists under the lock.  That is why it cannot be released under anyone.
 *
 * Ordering.  The owner lowers `live` with a release store as its last access, and a thread
 * that may release the block loads it with acquire.  Remote frees release, and collection acquires.
 * All else is ordered by the lock, or by the program passing the pointer on.  If the last two
 * frees of a block race, each may miss the other; the block then waits for its owner.
 *
 * Lock order: the list of heaps, a heap, site_lock, jemalloc's, pages_lock, meta_lock, the
 * ledger's.  A second heap is only ever tried, never waited for, except by a fork, which holds the
 * list.
 */
#include "heap/ownership.h"

#include "heap/publish.h"
#include "heap/rack.h"
#include "heap/remote.h"
#include "heap/residency.h"
#include "heap/shelf.h"
#include "heap/sweep.h"

/* A child process leaves an inherited block alone until it has freed this fraction of it. */
#define INHERITED_ADOPTION_DIVISOR 4

static struct heap *heap_of(const struct span *span)
{
    return (struct heap *)(atomic_load_explicit(&span->owner, memory_order_acquire) & ~OWNER_FLAGS);
}

/* Frees what other threads have left on the block, but leaves it where it is.  True if any. */
static bool collect(struct heap *heap, struct span *span)
{
    uintptr_t owner = span_owner(span);
    if (!(owner & OWNER_REMOTE))
        return false;
    span_set_owner(span, heap, owner & OWNER_OPEN);
    remote_collect(span);
    return true;
}

/* After any change to a block under the lock: release it, or put it where it now belongs. */
static void settle(struct heap *heap, struct span *span, bool refile)
{
    struct block *block = span_block(span);
    if (block_is_current(block)) {
        span_requeue(heap, span);
    } else if (block_live(block) == 0) {
        heap->shrunk_bytes += span->size;
        heap_note_drop(heap, residency_bytes(span) - min_size(residency_bytes(span), span->pinned));
        span_unqueue(heap, span);
        block_release(block);
    } else {
        if (refile)
            block_file(block);
        span_reassess(heap, span);
    }
}

void block_free_locked(struct heap *heap, struct span *span, void *pointer)
{
    bool refile = collect(heap, span);
    struct chunk_ref chunk = chunk_accept(span, pointer);
    refile |= chunk.methods->vacate(chunk.block, chunk.word, chunk.offset);
    uint32_t live = block_live(chunk.block) - chunk.units;
    block_set_live(chunk.block, live);

    bool is_open = span_owner(span) & OWNER_OPEN;
    if (is_open && heap == own_heap)
        span_set_owner(span, heap, 0);
    else if (is_open && !refile && (int32_t)live > span->watch)
        return;
    settle(heap, span, refile);
}

/* Here and below, not by `own_heap`: a signal handler's fork may have cleared that meanwhile. */
static MCXT_SLOW void finish_free(struct span *span, uint32_t units, bool refile)
{
    struct heap *heap = heap_of(span);
    struct block *block = span_block(span);
    lock_acquire(&heap->lock);
    block_set_live(block, block_live(block) - units);
    refile |= collect(heap, span);
    settle(heap, span, refile);
    heap_tidy(heap);
    lock_release(&heap->lock);
}

MCXT_FAST void free_biased(struct span *span, struct chunk_ref chunk)
{
    bool refile =
        word_method(chunk.word) == METHOD_BUMP
            ? bump_give((struct packed_bump_block *)chunk.block, chunk.offset, chunk.usable)
            : chunk.methods->vacate(chunk.block, chunk.word, chunk.offset);
    uint32_t live = block_live(chunk.block) - chunk.units;
    if (likely(!refile && (int32_t)live > span->watch))
        block_set_live(chunk.block, live);
    else
        finish_free(span, chunk.units, refile);
}

void block_free_biased(struct span *span, void *pointer)
{
    free_biased(span, chunk_accept(span, pointer));
}

void block_free_or_rack(struct span *span, void *pointer)
{
    struct chunk_ref chunk = chunk_accept(span, pointer);
    struct rack *rack = heap_of(span)->rack;
    bool is_ruled = unlikely(process.has_rules) && lane_of(chunk.block->context)->arena->rule;
    if (!rack || is_ruled || !rack_put(rack, pointer, chunk.usable))
        free_biased(span, chunk);
}

void lane_take_block(struct lane *to, struct span *span)
{
    struct lane *from = lane_of(span_block(span)->context);
    collect(from->heap, span);
    span_unqueue(from->heap, span);
    lane_account(from, -(ptrdiff_t)span->size);
    block_move(span_block(span), &to->context);
    lane_account(to, (ptrdiff_t)span->size);
    span_publish_arena(span, to->arena);
    span_set_owner(span, to->heap, 0);
    span_reassess(to->heap, span);
}

static bool is_worth_adopting(const struct heap *heap, const struct span *span)
{
    size_t threshold = span->size - span->size / INHERITED_ADOPTION_DIVISOR;
    return heap->state == HEAP_ORPHANED || span_live_bytes(span) < threshold;
}

/*
 * For a block of a heap that no thread will allocate from: whoever frees into it takes it
 * over, so that its holes get used.  Returns the heap that has it now, which is locked.
 */
static struct heap *adopt_on_free(struct heap *heap, struct span *span, void *pointer)
{
    struct heap *mine = own_heap;
    struct block *block = span_block(span);
    struct lane *lane = lane_of(block->context);
    if (collect(heap, span) && !block_is_current(block))
        block_file(block);
    chunk_identify(span, pointer); /* If it is not live, the block may be empty. */
    if (block_is_current(block))
        lane_switch_block(lane, NULL);
    if (!mine || !is_worth_adopting(heap, span) || !lock_try(&mine->lock))
        return heap;
    struct lane *home = lane_get(mine, lane->arena, lane->size_class);
    if (home)
        lane_take_block(home, span);
    lock_release(home ? &heap->lock : &mine->lock);
    return home ? mine : heap;
}

/* Heaps are never freed, so it is safe to lock one and then ask if it is the right one. */
static struct heap *lock_heap_of(const struct span *span)
{
    for (;;) {
        struct heap *heap = heap_of(span);
        lock_acquire(&heap->lock);
        if (heap == heap_of(span))
            return heap;
        lock_release(&heap->lock);
    }
}

void block_refuse_if_remote(const struct span *span, const void *pointer)
{
    struct heap *heap = lock_heap_of(span);
    if (remote_has(span, pointer))
        chunk_misused(CHUNK_IS_FREE, pointer);
    lock_release(&heap->lock);
}

void block_free(struct span *span, void *pointer)
{
    if (span_is_biased_to(span, own_heap)) {
        block_free_biased(span, pointer);
        return;
    }
    if (span_owner(span) & OWNER_REMOTE && heap_of(span) != own_heap) {
        if (unlikely(!span->has_remote_bitmap && (uintptr_t)pointer % CHUNK_ALIGNMENT == 0 &&
                     chunk_seems_remote(pointer)))
            block_refuse_if_remote(span, pointer);
        if (remote_add(span, pointer, false))
            return;
    }

    struct heap *heap = lock_heap_of(span);
    if (heap->state == HEAP_ORPHANED || heap->state == HEAP_INHERITED)
        heap = adopt_on_free(heap, span, pointer);
    bool may_write = heap == own_heap || heap->state != HEAP_OWNED || span_owner(span) & OWNER_OPEN;
    if (!may_write && remote_add(span, pointer, true)) {
        span_set_owner(span, heap, OWNER_REMOTE);
        span_requeue(heap, span);
    } else {
        block_free_locked(heap, span, pointer);
        heap_tidy(heap);
    }
    lock_release(&heap->lock);
}

void heap_collect(struct heap *heap)
{
    struct span *span;
    while ((span = heap_oldest_span(heap, QUEUE_REMOTE))) {
        collect(heap, span);
        settle(heap, span, true);
    }
}

static void open_queue(struct heap *heap, enum heap_queue queue)
{
    struct span *span;
    while ((span = heap_oldest_span(heap, queue))) {
        span_set_owner(span, heap, OWNER_OPEN);
        span_requeue(heap, span);
    }
}

void heap_open_blocks(struct heap *heap)
{
    open_queue(heap, QUEUE_BIASED);
    open_queue(heap, QUEUE_BIASED_IDLE);
}

void lane_switch_block(struct lane *lane, struct block *block)
{
    struct heap *heap = lane->heap;
    struct span *retired = lane->current;
    lane->current = block ? span_of_block(block) : NULL;
    if (block)
        collect(heap, lane->current);

    /* If others have freed all of it, none of them will come again to notice. */
    if (retired && span_owner(retired) & OWNER_REMOTE &&
        remote_bytes(retired) == span_live_bytes(retired))
        collect(heap, retired);
    context_switch_block(&lane->context, block);
    if (block) {
        span_set_owner(lane->current, heap, heap->state == HEAP_GUEST ? OWNER_OPEN : 0);
        span_begin_use(heap, lane->current);
    }
    if (retired)
        settle(heap, retired, false);
}

void heap_abandon(struct heap *heap)
{
    lock_acquire(&heap->lock);
    shelves_close(heap);
    heap_collect(heap);
    for (struct lane *lane = heap->lanes; lane; lane = lane->next)
        lane_switch_block(lane, NULL);
    heap_open_blocks(heap);
    heap->state = HEAP_ORPHANED;
    heap_tidy(heap);
    lock_release(&heap->lock);
}

size_t heap_trim(struct heap *heap)
{
    lock_acquire(&heap->lock);
    if (heap == own_heap)
        shelves_close(heap);
    if (heap == own_heap || heap->state != HEAP_OWNED)
        heap_collect(heap);
    size_t bytes = heap_sweep_all(heap);
    lock_release(&heap->lock);
    return bytes;
}
