/* Idle blocks are ordered across shards by a clock that counts every byte that has become idle. */
#include "heap/purge.h"

#include "heap/freed_mark.h"
#include "heap/residency.h"
#include "pages/page_cache.h"

/* Unless the clock has moved on by this much, another search would find little. */
#define SEARCH_STEP (64 * KIB)

/* Free bytes are mostly in small holes until they come to this fraction of the live ones. */
#define WORTH_COUNTING_DIVISOR 8

/* A stale block waits this long, since one that is being emptied will need no counting. */
#define STALE_MS 300

/* Counting a block takes under a microsecond, so this is under 1% of the time that has passed. */
#define COUNTS_PER_MS 8
#define MOST_COUNTS 4096

static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t clock;
    _Atomic uint64_t last_search;
} idle;

/* Where the counting of stale blocks left off. */
static _Atomic size_t next_stale_shard;

static uint64_t idle_clock(void)
{
    return atomic_load_explicit(&idle.clock, memory_order_relaxed);
}

static int32_t next_recount(const struct span *span)
{
    return (int32_t)(span_block(span)->live / 4 * 3);
}

static void make_stale(struct shard *shard, struct span *span)
{
    if (!block_is_queued(span))
        queue_append(shard, span, QUEUE_STALE, os_milliseconds());
    if (span->recount_at == AT_NEXT_FREE)
        span->recount_at = next_recount(span);
}

/* With none, a block that was idle is left in neither queue. */
static void set_idle_bytes(struct shard *shard, struct span *span, size_t bytes)
{
    size_t before = span->idle_bytes;
    if (bytes == before)
        return;
    if (before == 0)
        queue_append(shard, span, QUEUE_IDLE, idle_clock());
    if (bytes == 0)
        queue_remove(shard, span);
    if (bytes > before)
        atomic_fetch_add_explicit(&idle.clock, bytes - before, memory_order_relaxed);
    page_cache_add_idle((ptrdiff_t)bytes - (ptrdiff_t)before);
    span->idle_bytes = (uint32_t)bytes;
}

void block_note_refill(struct shard *shard, struct span *span)
{
    make_stale(shard, span);
    if (next_recount(span) > span->recount_at)
        span->recount_at = next_recount(span);
    span->was_refilled = true;
    span->is_draining = false;
}

void block_hand_over(struct span *span, struct shard *from, struct shard *to)
{
    bool is_queued = block_is_queued(span);
    queue_remove(from, span);
    shard_move_block(span, to);
    if (is_queued)
        queue_append(to, span, span->queue, span->queued_at);
}

/* Live chunks may lie on pages that were never touched, hence the floor of zero. */
static size_t resident_free_bytes(const struct span *span)
{
    size_t resident = residency_bytes(span);
    return resident - min_size(resident, span_block(span)->live);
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
    set_idle_bytes(shard, span, max_size(may_have_more ? residency_empty_bytes(span) : 0, least));
    make_stale(shard, span);
    span->recount_at = next_recount(span);
    span->was_refilled &= block_is_current(block);
    residency_publish(span);
}

static size_t release(struct shard *shard, struct span *span)
{
    size_t bytes = residency_bytes(span) - min_size(residency_bytes(span), span->idle_bytes);
    set_idle_bytes(shard, span, 0);
    queue_remove(shard, span);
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

    make_stale(shard, span);
    size_t before = span->idle_bytes;
    bool may_be_overcounted = before > 0 && span->was_refilled && !block_is_current(block);
    if ((int32_t)block->live <= span->recount_at || may_be_overcounted)
        recount(shard, span);
    return span->idle_bytes - min_size(span->idle_bytes, before);
}

/* For a block that is known to have no resident page that is empty. */
static void mark_counted(struct shard *shard, struct span *span)
{
    set_idle_bytes(shard, span, 0);
    queue_remove(shard, span);
    span->recount_at = AT_NEXT_FREE;
}

/*
 * Drops the lock.  Meanwhile the block is in no queue and on no list that is allocated from, and
 * cannot be released.  Chunks may still be freed into it, since no free touches the inside of a
 * hole.
 */
static size_t discard_unlocked(struct shard *shard, struct span *span, page_set empty)
{
    page_set absent = residency_absent(span);
    block_file_on(span_block(span), LIST_FULL);
    span->is_being_purged = true;
    freed_marks_untag_pages(span, (unsigned)empty);
    shard_unlock(shard);
    unsigned calls = 0;
    page_set gone = residency_discard(span, empty, absent, &calls);
    shard_lock(shard);
    span->is_being_purged = false;
    if (span->is_draining)
        shard->purge_credit -= (ptrdiff_t)(calls * CREDIT_PER_CALL);
    span->is_draining = true;
    residency_note_purge(span, gone);
    return page_set_bytes(gone);
}

/* May drop the lock.  Returns the bytes given back to the kernel. */
static size_t purge_block(struct shard *shard, struct span *span)
{
    struct block *block = span_block(span);
    uint32_t live = block->live;
    page_set empty = live > 0 ? residency_find_empty(span) : 0;
    bool has_work = empty & ~residency_absent(span);
    mark_counted(shard, span);
    residency_publish(span);
    if (live > 0 && !has_work)
        return 0;
    if (block_is_current(block))
        context_switch_block(&shard->context, NULL);
    size_t bytes = has_work ? discard_unlocked(shard, span, empty) : 0;
    if (live > 0 && block->live == live)
        refile(shard, block);
    else
        block_settle(shard, span);
    return bytes;
}

struct search {
    uint64_t idle_before; /* only blocks that became idle before this */
    size_t target;        /* stop once the process has no more idle bytes than this */
    bool needs_credit;
};

static bool is_done(const struct search *search)
{
    return page_cache_idle_bytes() <= search->target;
}

/* A current block that is being allocated from goes to the back of the queue instead, once. */
static void purge_shard(struct shard *shard, const struct search *search)
{
    const struct span *spared = NULL;
    struct span *span;
    shard_lock(shard);
    while (!is_done(search) && (span = queue_oldest(shard, QUEUE_IDLE)) && span != spared &&
           span->queued_at < search->idle_before) {
        if (span->was_refilled) {
            span->was_refilled = false;
            queue_append(shard, span, QUEUE_IDLE, idle_clock());
            spared = span;
        } else if (search->needs_credit && span->is_draining && shard->purge_credit < 0) {
            set_idle_bytes(shard, span, 0);
            make_stale(shard, span);
        } else {
            purge_block(shard, span);
        }
    }
    shard_unlock(shard);
}

/* It goes a little further than it must, so that the next search is not due at once. */
static void purge_to_allowance(bool is_timed)
{
    page_cache_update();
    uint64_t now = idle_clock();
    atomic_store_explicit(&idle.last_search, now, memory_order_relaxed);
    size_t allowance = page_cache_idle_allowance(), batch = min_size(allowance, DECAY_BASE) / 4;
    if (page_cache_idle_bytes() <= allowance)
        return;
    struct search search = {
        .idle_before = is_timed ? now + 1 : now - min_size(now, 2 * batch),
        .target = allowance - batch,
        .needs_credit = !is_timed,
    };
    for (struct shard *shard = queue_next_shard(QUEUE_IDLE, 0); shard && !is_done(&search);
         shard = queue_next_shard(QUEUE_IDLE, shard->number + 1))
        purge_shard(shard, &search);
    page_cache_update();
}

void purge_excess(void)
{
    if (page_cache_idle_bytes() > page_cache_idle_allowance() &&
        idle_clock() >= atomic_load_explicit(&idle.last_search, memory_order_relaxed) + SEARCH_STEP)
        purge_to_allowance(false);
}

void purge_for_growth(void)
{
    if (page_cache_idle_bytes() > page_cache_idle_allowance() + SEARCH_STEP)
        purge_to_allowance(false);
}

static void count_exactly(struct shard *shard, struct span *span)
{
    size_t bytes = 0;
    if (span_block(span)->live == 0)
        bytes = max_size(residency_bytes(span), BLOCK_UNIT);
    else if (resident_free_bytes(span) >= BLOCK_UNIT || span->absent_count)
        bytes = residency_empty_bytes(span);
    if (bytes)
        set_idle_bytes(shard, span, bytes);
    else
        mark_counted(shard, span);
    residency_publish(span);
}

/* Counts at most `most` blocks that became stale by that time.  Returns how many. */
static size_t count_stale_blocks(struct shard *shard, uint64_t by_time, size_t most)
{
    size_t count = 0;
    struct span *span;
    shard_lock(shard);
    for (; count < most && (span = queue_oldest(shard, QUEUE_STALE)) && span->queued_at <= by_time;
         count++)
        count_exactly(shard, span);
    shard_unlock(shard);
    return count;
}

bool purge_after_time(uint64_t now, uint64_t elapsed_ms)
{
    size_t left = min_size(elapsed_ms, MOST_COUNTS / COUNTS_PER_MS) * COUNTS_PER_MS;
    struct shard *shard = queue_next_shard(QUEUE_STALE, next_stale_shard);
    for (; shard && left > 0; shard = queue_next_shard(QUEUE_STALE, shard->number + 1))
        left -= max_size(count_stale_blocks(shard, now - STALE_MS, left), 1);
    next_stale_shard = shard ? shard->number : 0;
    purge_to_allowance(true);
    return left > 0;
}

bool purge_is_pending(void)
{
    return queue_next_shard(QUEUE_STALE, 0) != NULL;
}

/* Other threads may go on freeing for ever, so it stops at what they have queued since it began. */
static size_t purge_queue(struct shard *shard, enum block_queue queue, uint64_t by_time)
{
    size_t bytes = 0;
    struct span *span;
    shard_lock(shard);
    while ((span = queue_oldest(shard, queue)) && span->queued_at <= by_time)
        bytes += purge_block(shard, span);
    shard_unlock(shard);
    return bytes;
}

bool purge_all(void)
{
    size_t bytes = 0;
    for (enum block_queue queue = QUEUE_COUNT; queue-- > 0;) {
        uint64_t began = queue == QUEUE_IDLE ? idle_clock() : os_milliseconds();
        for (struct shard *shard = queue_next_shard(queue, 0); shard;
             shard = queue_next_shard(queue, shard->number + 1))
            bytes += purge_queue(shard, queue, began);
    }
    return bytes > 0;
}
