/*
 * Room is looked for in this order: the shard's current block, its other blocks, a block of a
 * sibling, a block of another site's arena, and last a new block.  So a hole is there for any
 * thread and, rather than raise the peak, for any site.  Small slabs and the cohort, which is a
 * bump, use each other's holes too: see cohort.h.
 */
#include "heap/refill.h"

#include "aset.h"
#include "heap/cohort.h"
#include "heap/freed_mark.h"
#include "heap/lender.h"
#include "heap/purge.h"
#include "heap/residency.h"
#include "learn/learner.h"

/* A class with more busy sites than this has no holes that are worth the search. */
#define LENDERS_ASKED 64

/* A half-free block may have no hole that is long enough, and then neither may thousands more. */
#define MOST_TAKEN_OVER 8

/* The block that it replaces is filed by block_settle(), unless that releases it. */
static void switch_block(struct shard *shard, struct block *block)
{
    struct block *retired = shard->context.current;
    shard->context.current = NULL;
    context_switch_block(&shard->context, block);
    if (retired)
        block_settle(shard, block_span(retired));
}

static struct block *borrow(struct shard *shard, struct shard *lender, const struct batch *batch,
                            bool must_be_sparse)
{
    if (!lender_enter(lender))
        return NULL;
    const struct context_methods *methods = context_methods(&lender->context);
    struct block *block = (must_be_sparse ? methods->find_sparse_block : methods->find_block)(
        &lender->context, batch->size, batch->alignment);
    if (block)
        block_hand_over(block_span(block), lender, shard);
    lender_leave(lender);
    return block;
}

static struct block *borrow_from_siblings(struct shard *shard, struct shard *first,
                                          const struct batch *batch)
{
    struct block *block = NULL;
    struct shard *lender = first;
    do {
        block = lender == shard ? NULL : borrow(shard, lender, batch, false);
        lender = lender->next_sibling;
    } while (!block && lender != first);
    return block;
}

/*
 * While sites are being kept apart, another site's block must be half free, so that what goes into
 * it cannot pin more than its own size again.  A chunk of a page or more does about that anywhere,
 * and the common arena is a mix already.
 */
static struct block *borrow_from_other_arenas(struct shard *shard, const struct refill *refill)
{
    struct shard *common = shard_find(&common_arena, shard->size_class);
    struct block *block = common && shard->arena != &common_arena
                              ? borrow_from_siblings(shard, common, &refill->batch)
                              : NULL;
    bool must_be_sparse = refill->keeps_apart && refill->batch.size < BLOCK_UNIT;
    struct shard *lender = shard_newest_lender(shard->size_class);
    for (unsigned asked = 0; !block && lender && asked < LENDERS_ASKED; asked++) {
        if (lender->arena != shard->arena && lender->arena != &common_arena)
            block = borrow(shard, lender, &refill->batch, must_be_sparse);
        lender = lender->next_in_class;
    }
    return block;
}

static struct block *borrow_from_any(struct shard *shard, const struct refill *refill)
{
    struct block *block = borrow_from_siblings(shard, shard, &refill->batch);
    if (!block && arena_lends(shard->arena))
        block = borrow_from_other_arenas(shard, refill);
    return block;
}

/*
 * An aset may have taken a new block for one large chunk.  Its smaller ones go on filling other
 * shards' holes for as long as they find any, and leave that block's pages untouched.
 */
static MCXT_SLOW void keep_borrowing(struct shard *shard, const struct refill *refill)
{
    if (aset_has_hole(&shard->context, &refill->batch))
        return;
    struct block *block = borrow_from_any(shard, refill);
    if (block)
        switch_block(shard, block);
    if (!block || !aset_has_hole(&shard->context, &refill->batch))
        shard->refused_size = (uint32_t)refill->batch.size;
}

/* May drop the lock.  `is_new` is NULL if the heap may not grow. */
static struct block *find_room(struct shard *shard, struct refill *refill, bool *is_new)
{
    const struct batch *batch = &refill->batch;
    const struct context_methods *methods = context_methods(&shard->context);
    struct block *block = methods->find_block(&shard->context, batch->size, batch->alignment);
    if (block || batch->count > 0)
        return block;
    block = borrow_from_any(shard, refill);
    if (!block && is_new && shard->arena == cohort_arena && refill->takeovers++ < MOST_TAKEN_OVER)
        block = cohort_take_over_block(shard);
    if (block || !is_new)
        return block;
    *is_new = true;
    shard->refused_size = shard->type == POLICY_ASET ? (uint32_t)batch->size : 0;
    return methods->new_block(&shard->context, batch->size, batch->alignment);
}

/* The pages of the chunks from `first` on.  Packed ones ascend, with none vacant in between. */
static page_set pages_taken(const struct span *span, const struct batch *batch, unsigned first)
{
    if (span->word & CHUNK_PACKED)
        return pages_of_bytes((size_t)((char *)batch->chunks[first] - span->start),
                              (size_t)((char *)batch->chunks[batch->count - 1] - span->start) +
                                  batch->size);
    page_set pages = 0;
    for (unsigned i = first; span->absent_count && i < batch->count; i++)
        pages |= residency_pages_around(span, batch->chunks[i], batch->size, batch->alignment);
    return pages;
}

static void take_from_current(struct shard *shard, struct refill *refill)
{
    struct batch *batch = &refill->batch;
    unsigned first = batch->count;
    uint32_t live = shard->context.current->live;
    struct span *span = block_span(shard->context.current);
    batch->avoided_pages = unlikely(refill->is_guest) ? (uint32_t)residency_absent(span) : 0;
    context_methods(&shard->context)->fill_batch(&shard->context, batch);
    learner_count(shard->context.current->live - live);
    if (batch->count == first)
        return;
    batch->follows_another_thread = false;

    page_set pages = pages_taken(span, batch, first);
    if (first == 0)
        refill->was_absent = residency_absent(span);
    refill->grown_bytes += residency_touch(span, pages);
    if (shard->tags_pages && (unsigned)pages & ~span->tagged_pages)
        freed_marks_tag_pages(span, (unsigned)pages);
    block_note_refill(shard, span);
    if (unlikely(ledger)) {
        counters_add_cached(shard->context.current->live - live);
        residency_publish(span);
    }
}

static void take_from_shard(struct refill *refill, bool may_grow)
{
    struct batch *batch = &refill->batch;
    struct shard *shard = refill->shard = shard_lock_any(refill->shard);
    bool has_new_block = false;
    lender_close_inherited_blocks(shard);
    batch->follows_another_thread = shard->last_thread != gate_thread_number();
    shard->last_thread = gate_thread_number();
    if (unlikely(batch->size < shard->refused_size) && shard->context.current)
        keep_borrowing(shard, refill);

    for (bool *is_new = may_grow ? &has_new_block : NULL;;) {
        if (shard->context.current)
            take_from_current(shard, refill);
        struct block *block =
            batch->count < batch->wanted ? find_room(shard, refill, is_new) : NULL;
        if (!block)
            break;
        switch_block(shard, block);
    }
    purge_note_allocations(shard, batch->count, batch->size);
    refill->held_bytes = shard->context.held_bytes;
    shard_unlock(shard);
    if (has_new_block)
        purge_for_growth();
}

/*
 * A burst of another kind of work would otherwise leave the cohort's holes empty.  Only those on
 * resident pages are worth giving up the sites' own arenas for.
 */
static void take_holes_first(struct refill *refill, struct shard *cohort)
{
    struct shard *own = refill->shard;
    take_from_shard(refill, false);
    if (refill->batch.count == 0) {
        refill->shard = cohort;
        refill->is_guest = true;
        take_from_shard(refill, false);
        refill->is_guest = false;
    }
    if (refill->batch.count == 0) {
        refill->shard = own;
        take_from_shard(refill, true);
    }
}

static MCXT_SLOW void take_beside_cohort(struct refill *refill, struct arena *arena)
{
    const struct batch *batch = &refill->batch;
    struct shard *host = cohort_host_for(refill->shard, batch);
    if (host && !cohort_claims_holes())
        take_holes_first(refill, host);
    else
        take_from_shard(refill, true);
    if (batch->most_size && refill->shard->arena == arena)
        cohort_note_range(batch->size);
    else if (host)
        cohort_note_slab_growth(refill->grown_bytes);
}

void refill_take(struct refill *refill)
{
    struct arena *cohort = atomic_load_explicit(&cohort_arena, memory_order_acquire);
    refill->is_guest = false;
    refill->takeovers = 0;
    if (unlikely(cohort))
        take_beside_cohort(refill, cohort);
    else
        take_from_shard(refill, true);
}
