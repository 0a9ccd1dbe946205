/*
 * A queue of idle blocks for the whole process would need a lock that all threads take.  So each
 * shard has its own, and they are ordered against each other by a clock that counts every byte that
 * has ever become idle.
 */
#include "heap/purge.h"

#include "heap/freed_mark.h"
#include "heap/residency.h"
#include "pages/page_heap.h"

/* Unless the clock has moved on by this much, another search would find little. */
#define SEARCH_STEP (64 * KIB)

/* Idle pages that growth leaves alone: purging the last few would be all system calls. */
#define GROWTH_FLOOR (128 * KIB)

/* Free bytes are mostly in small holes until they come to this fraction of the live ones. */
#define WORTH_COUNTING_DIVISOR 8

static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t clock;
    _Atomic uint64_t last_search;
} idle;

/* A bit for each shard that has an idle block. */
static _Atomic uint64_t idle_shards[MAX_SHARDS / 64];

static struct span *oldest_idle(const struct shard *shard)
{
    return (struct span *)ring_oldest(&shard->idle_blocks);
}

static void enqueue(struct shard *shard, struct span *span)
{
    if (!oldest_idle(shard))
        atomic_fetch_or(&idle_shards[shard->number / 64], (uint64_t)1 << shard->number % 64);
    span->idle_since = atomic_load_explicit(&idle.clock, memory_order_relaxed);
    ring_append(&shard->idle_blocks, &span->link);
}

static void dequeue(struct shard *shard, struct span *span)
{
    ring_remove(&span->link);
    if (!oldest_idle(shard))
        atomic_fetch_and(&idle_shards[shard->number / 64], ~((uint64_t)1 << shard->number % 64));
}

void block_set_idle_bytes(struct shard *shard, struct span *span, size_t bytes)
{
    size_t before = span->idle_bytes;
    if (bytes == before)
        return;
    if (before == 0)
        enqueue(shard, span);
    if (bytes == 0)
        dequeue(shard, span);
    if (bytes > before)
        atomic_fetch_add_explicit(&idle.clock, bytes - before, memory_order_relaxed);
    pages_add_idle((ptrdiff_t)bytes - (ptrdiff_t)before);
    span->idle_bytes = (uint32_t)bytes;
}

/* Live chunks may lie on pages that were never touched, hence the floor of zero. */
static size_t resident_free_bytes(const struct span *span)
{
    size_t resident = residency_bytes(span);
    return resident - min_size(resident, span_block(span)->live);
}

static size_t count_idle_bytes(const struct span *span)
{
    return page_set_bytes(residency_find_empty(span) & ~residency_absent(span));
}

/*
 * The current block of a busy shard empties and fills all the time.  Its count is only ever raised
 * here, so that it soon stays the same, and threads do not fight over the process's total.
 */
static void recount(struct shard *shard, struct span *span)
{
    const struct block *block = span_block(span);
    size_t free_bytes = resident_free_bytes(span);
    size_t least = block_is_current(block) ? span->idle_bytes : 0;
    bool may_have_more =
        free_bytes >= least + BLOCK_UNIT && free_bytes >= block->live / WORTH_COUNTING_DIVISOR;
    block_set_idle_bytes(shard, span,
                         may_have_more ? max_size(count_idle_bytes(span), least) : least);
    span->recount_at = (int32_t)(block->live / 4 * 3);
    span->was_refilled &= block_is_current(block);
    residency_publish(span);
}

static size_t release(struct shard *shard, struct span *span)
{
    size_t bytes = residency_bytes(span) - min_size(residency_bytes(span), span->idle_bytes);
    block_set_idle_bytes(shard, span, 0);
    block_release(span_block(span));
    return bytes;
}

static void refile(struct shard *shard, struct block *block)
{
    unsigned list = context_methods(&shard->context)->choose_list(block);
    block_file_on(block, list);
    if (list != LIST_FULL && !atomic_load_explicit(&shard->has_room, memory_order_relaxed))
        atomic_store_explicit(&shard->has_room, true, memory_order_relaxed);
}

size_t block_settle(struct shard *shard, struct span *span)
{
    struct block *block = span_block(span);
    if (span->is_being_purged)
        return 0;
    if (!block_is_current(block) && block->live == 0)
        return release(shard, span);
    if (!block_is_current(block))
        refile(shard, block);

    size_t before = span->idle_bytes;
    bool may_be_overcounted = before > 0 && span->was_refilled && !block_is_current(block);
    if ((int32_t)block->live <= span->recount_at || may_be_overcounted)
        recount(shard, span);
    return span->idle_bytes - min_size(span->idle_bytes, before);
}

/*
 * Drops the lock.  Meanwhile the block is on no list that is allocated from, and cannot be
 * released. Chunks may still be freed into it, since no free reads or writes the inside of a hole.
 */
static size_t discard_unlocked(struct shard *shard, struct span *span, page_set empty)
{
    page_set absent = residency_absent(span);
    block_file_on(span_block(span), LIST_FULL);
    span->is_being_purged = true;
    freed_marks_untag_pages(span, (unsigned)empty);
    shard_unlock(shard);
    page_set gone = residency_discard(span, empty, absent);
    shard_lock(shard);
    span->is_being_purged = false;
    span->was_purged = true;
    residency_set_absent(span, absent | gone);
    residency_publish(span);
    return page_set_bytes(gone);
}

/* May drop the lock.  Returns the bytes given back to the kernel. */
static size_t purge_block(struct shard *shard, struct span *span)
{
    struct block *block = span_block(span);
    block_set_idle_bytes(shard, span, 0);
    page_set empty = block->live > 0 ? residency_find_empty(span) : 0;
    bool has_work = empty & ~residency_absent(span);
    if (block->live > 0 && !has_work)
        return 0;
    if (block_is_current(block))
        context_switch_block(&shard->context, NULL);
    size_t bytes = has_work ? discard_unlocked(shard, span, empty) : 0;
    block_settle(shard, span);
    return bytes;
}

struct search {
    uint64_t idle_before; /* only blocks that became idle before this */
    size_t target;        /* stop once the process has no more idle bytes than this */
    size_t purged_bytes;
};

static bool is_done(const struct search *search)
{
    return pages_idle_bytes() <= search->target;
}

/* A current block that is being allocated from goes to the back of the queue instead, once. */
static void purge_shard(struct shard *shard, struct search *search)
{
    const struct span *spared = NULL;
    struct span *span;
    shard_lock(shard);
    while (!is_done(search) && (span = oldest_idle(shard)) && span != spared &&
           span->idle_since < search->idle_before) {
        if (span->was_refilled) {
            span->was_refilled = false;
            dequeue(shard, span);
            enqueue(shard, span);
            spared = span;
        } else {
            search->purged_bytes += purge_block(shard, span);
        }
    }
    shard_unlock(shard);
}

static size_t purge_down_to(size_t target, uint64_t spare_newest)
{
    uint64_t now = atomic_load_explicit(&idle.clock, memory_order_relaxed);
    struct search search = {.idle_before = now - min_size(now, spare_newest), .target = target};
    atomic_store_explicit(&idle.last_search, now, memory_order_relaxed);
    for (size_t word = 0; word * 64 < shard_count() && !is_done(&search); word++)
        for (uint64_t bits = idle_shards[word]; bits && !is_done(&search); bits &= bits - 1)
            purge_shard(shard_at(word * 64 + lowest_bit(bits)), &search);
    return search.purged_bytes;
}

/* It goes a little further than it must, so that the next search is not due at once. */
static void purge_to_allowance(uint64_t spare_newest)
{
    size_t bytes = purge_down_to(pages_idle_allowance() / 4 * 3, spare_newest);
    if (bytes)
        pages_note_purge(bytes);
}

void purge_excess(void)
{
    if (pages_idle_bytes() > pages_idle_allowance() &&
        atomic_load_explicit(&idle.clock, memory_order_relaxed) >=
            atomic_load_explicit(&idle.last_search, memory_order_relaxed) + SEARCH_STEP)
        purge_to_allowance(pages_idle_allowance() / 2);
}

void purge_after_decay(void)
{
    if (pages_idle_bytes() > pages_idle_allowance())
        purge_to_allowance(0);
}

void purge_for_growth(size_t bytes)
{
    size_t now = pages_idle_bytes();
    if (now > GROWTH_FLOOR && !pages_have_floor())
        purge_down_to(max_size(now - min_size(now, bytes), GROWTH_FLOOR), GROWTH_FLOOR);
}

static void count_exactly(struct block *block, void *shard)
{
    struct span *span = block_span(block);
    span->was_refilled = false;
    if (span->is_being_purged)
        return;
    if (block->live == 0)
        block_set_idle_bytes(shard, span, span->size);
    else if (resident_free_bytes(span) >= BLOCK_UNIT || span->absent_count)
        block_set_idle_bytes(shard, span, count_idle_bytes(span));
}

bool purge_all(void)
{
    size_t bytes = 0;
    for (size_t number = 0; number < shard_count(); number++) {
        struct shard *shard = shard_at(number);
        shard_lock(shard);
        context_visit_blocks(&shard->context, count_exactly, shard);
        shard_unlock(shard);

        struct search search = {.idle_before = idle.clock + 1};
        purge_shard(shard, &search);
        bytes += search.purged_bytes;
    }
    return bytes > 0;
}
