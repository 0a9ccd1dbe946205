#include "heap/heap.h"

#include <pthread.h>

#include "heap/bin.h"
#include "heap/bin_flush.h"
#include "heap/budget.h"
#include "heap/context_types.h"
#include "heap/flush.h"
#include "heap/lender.h"
#include "heap/parking.h"
#include "heap/purge.h"
#include "heap/walk.h"
#include "learn/learner.h"
#include "pages/meta.h"
#include "pages/page_cache.h"

/*
 * A new thread makes this many calls without a cache.  Many threads never make more, and one whose
 * first call comes after the last round of key destructors would leave its cache behind.
 */
#define CALLS_BEFORE_CACHE 8
#define HAS_EXITED UINT8_MAX

/* Chunks that a batch has reserved are resident before they are used. */
#define BATCH_BYTES (16 * KIB)

/* A range is this long at most, and less where many threads share the budget. */
#define RANGE_BYTES (16 * KIB)
#define RANGE_DIVISOR 6

/* A batch of one size spoils the order of birth, so it is kept well within a page. */
#define ORDERED_BATCH_BYTES (1 * KIB)

/*
 * Time passes for the heap only when a thread reads the clock, which costs as much as a cache hit.
 * So a busy thread reads it once in this many frees.  One whose calls are far apart, or that has
 * just emptied pages and may be about to go quiet, starts again from every free and doubles.
 * While much is waiting to go back, a thread that suddenly slows down must not be far from a tick.
 */
#define MOST_FREES_PER_TICK 48
#define MOST_FREES_WHILE_CACHE_IS_LARGE 8
#define SLOW_TICK_MS 20
#define FREES_PER_MISS 6

/* How often a thread's cache decays, and the idle pages are held to their allowance. */
#define CACHE_DECAY_MS 500
#define PURGE_PERIOD_MS 100

/* A large cache or a backlog of stale blocks is worked off in small steps, so no call takes long.
 */
#define SHORT_PURGE_PERIOD_MS 10

_Static_assert(MAX_SHARDS < UINT16_MAX, "a bin has room for the number of a shard");
_Static_assert(sizeof(struct thread_cache) <= META_MAX_SIZE, "a cache is one record");

struct thread_cache no_cache;
THREAD_LOCAL struct thread_cache *own_cache = &no_cache;
THREAD_LOCAL struct thread_cache *inline_cache = &no_cache;

static THREAD_LOCAL uint8_t uncached_calls;

static const bool *is_ruled_group;
static _Atomic bool inline_paths_are_off;
static _Atomic uint64_t next_purge;

static MCXT_STARTUP_DATA pthread_key_t exit_key;
static MCXT_STARTUP_DATA bool has_exit_key;

/* A hook or a signal handler may call malloc while the cache is being changed, and must miss. */
static struct thread_cache *suspend_cache(void)
{
    struct thread_cache *cache = own_cache;
    own_cache = inline_cache = &no_cache;
    atomic_signal_fence(memory_order_seq_cst);
    return cache;
}

static void resume_cache(struct thread_cache *cache)
{
    atomic_signal_fence(memory_order_seq_cst);
    own_cache = cache;
    inline_cache =
        atomic_load_explicit(&inline_paths_are_off, memory_order_relaxed) ? &no_cache : cache;
}

void heap_set_inline_paths(bool are_on)
{
    inline_paths_are_off = !are_on;
    resume_cache(own_cache);
}

static void destroy_cache(struct thread_cache *cache)
{
    cache_empty(cache);
    learner_report();
    if (cache->counters)
        counters_put_back(cache->counters);
    meta_free(cache);
}

/* Later destructors may allocate again, and nothing would run after them. */
static void destroy_at_exit(void *unused)
{
    (void)unused;
    uncached_calls = HAS_EXITED;
    if (own_cache == &no_cache && !parked_cache)
        return;
    if (gate_enter_within(GATE_LONG_WAIT_MS)) {
        parking_remove();
        struct thread_cache *cache = suspend_cache();
        if (cache != &no_cache)
            destroy_cache(cache);
        gate_leave();
    }
    parking_after_exit();
}

/* Early, because setting one of the first 32 keys never allocates. */
__attribute__((constructor)) static void make_exit_key(void)
{
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, destroy_at_exit) == 0;
}

void heap_start(const bool ruled_groups[1 + SMALL_CLASSES])
{
    freed_mark_secret = os_secret();
    is_ruled_group = ruled_groups;
    make_exit_key();
}

static void create_cache(void)
{
    if (!gate_enter())
        return;
    struct thread_cache *cache = meta_alloc(sizeof *cache);
    if (cache) {
        cache_init(cache, is_ruled_group);
        cache->counters = ledger ? counters_take() : NULL;
        if (!parking_add(cache))
            resume_cache(cache);
    }
    gate_leave();
}

/* The key is set by the first call, so that glibc's frees after the destructors make no cache. */
MCXT_SLOW void heap_create_cache_if_due(void)
{
    if (uncached_calls == HAS_EXITED || !has_exit_key || parked_cache || gate_is_inside())
        return;
    if (uncached_calls <= CALLS_BEFORE_CACHE && uncached_calls++ == 0)
        pthread_setspecific(exit_key, &no_cache); /* which may allocate */
    if (own_cache == &no_cache && !parked_cache &&
        (!process_has_threads() || uncached_calls > CALLS_BEFORE_CACHE))
        create_cache();
}

static void decay_cache_if_due(struct thread_cache *cache, uint64_t now)
{
    if (cache->next_decay && now >= cache->next_decay)
        cache_decay(cache);
    if (now >= cache->next_decay)
        cache->next_decay = now + CACHE_DECAY_MS;
}

void heap_do_timed_work(uint64_t now)
{
    uint64_t due = atomic_load_explicit(&next_purge, memory_order_relaxed);
    uint64_t period = page_cache_is_large() ? SHORT_PURGE_PERIOD_MS : PURGE_PERIOD_MS;
    if (now < due || !atomic_compare_exchange_strong(&next_purge, &due, now + period))
        return;
    if (!purge_after_time(now, now - due + SHORT_PURGE_PERIOD_MS))
        next_purge = now + SHORT_PURGE_PERIOD_MS;
    learner_tick(now);
    if (ASSERTIONS_ARE_ON && now % PURGE_PERIOD_MS < period)
        walk_verify_heap();
}

void heap_tick(void)
{
    struct thread_cache *cache = own_cache;
    uint64_t now = os_milliseconds();
    unsigned period = now - cache->last_tick >= SLOW_TICK_MS ? 1 : 2U * cache->frees_per_tick;
    cache->frees_per_tick = (uint8_t)min_size(
        period, page_cache_is_large() ? MOST_FREES_WHILE_CACHE_IS_LARGE : MOST_FREES_PER_TICK);
    cache->frees_until_tick = cache->frees_per_tick - 1;
    cache->last_tick = now;
    bool is_due =
        now >= cache->next_decay || now >= atomic_load_explicit(&next_purge, memory_order_relaxed);
    if (likely(!is_due) || !gate_enter_within(0))
        return;
    decay_cache_if_due(suspend_cache(), now);
    heap_do_timed_work(now);
    resume_cache(cache);
    gate_leave();
}

/* The thread's cache, which is out of use until leave(); or NULL if the gate refuses. */
MCXT_FAST struct thread_cache *enter(void)
{
    if (unlikely(own_cache == &no_cache))
        heap_create_cache_if_due();
    return likely(gate_enter()) ? suspend_cache() : NULL;
}

/* Only a cache's destructor reports what is left, so a thread with none reports every call. */
MCXT_FAST void leave(struct thread_cache *cache)
{
    if (unlikely(learner_thread.unreported <= -LEARNER_STEP || cache == &no_cache))
        learner_report();
    resume_cache(cache);
    gate_leave();
    if (cache != &no_cache)
        heap_count_frees(cache, FREES_PER_MISS);
}

/* With one thread there is no lock to save, so the order of birth can be exact. */
static size_t most_batch_bytes(const struct heap_request *request, enum policy type)
{
    if (request->alignment > CHUNK_ALIGNMENT && type != POLICY_SLAB)
        return 0;
    if (!request->arena || !type_methods(type)->keeps_birth_order)
        return BATCH_BYTES;
    return process_has_threads() ? ORDERED_BATCH_BYTES : 0;
}

/* With no bin to keep the rest of a cache line in, a thread takes whole lines. */
static void fill_cache_lines(struct batch *batch)
{
    batch->size = policy_usable_size(common_arena.policy, align_up(batch->size, CACHE_LINE));
}

/* A thread stays with the sibling that it had last, so that threads which collide move apart. */
static struct shard *shard_for(const struct bin *bin, struct arena *arena, unsigned size_class)
{
    struct shard *last = bin && bin->shard ? shard_at(bin->shard - 1U) : NULL;
    bool suits = last && last->arena == arena && last->size_class == size_class;
    return likely(suits) ? last : shard_of_class(arena, size_class);
}

/* NULL too if another site's chunk is in the way, since that is no reason for the bin to grow. */
static struct bin *bin_to_refill(struct thread_cache *cache, const struct heap_request *request)
{
    struct bin_key key = cache_key_for_malloc(request->arena, request->size);
    struct bin *bin = cache_get_bin(cache, key);
    bool is_blocked = bin && key.arena != request->arena && bin_count(bin) > 0 &&
                      !slot_suits_arena(bin->top[-1], request->arena);
    return is_blocked ? NULL : bin;
}

static void *take_batch(struct thread_cache *cache, struct heap_request *request)
{
    struct arena *arena = request->arena ? request->arena : &common_arena;
    struct refill refill;
    struct batch *batch = &refill.batch;
    batch->size = request->size;
    batch->alignment = request->alignment;
    batch->count = 0;
    batch->most_size = 0;

    struct bin *bin = NULL;
    if (cache != &no_cache && request->size <= CACHED_MAX)
        bin = bin_to_refill(cache, request);
    else if (!request->arena && request->size <= SMALL_MAX && request->alignment <= CACHE_LINE)
        fill_cache_lines(batch);

    refill.shard = shard_for(bin, arena, policy_class(arena->policy, batch->size));
    if (unlikely(!refill.shard))
        return NULL;
    refill.keeps_apart = cache->walks_left[size_group(request->size)] > 0;
    refill.grown_bytes = 0;
    bin_plan_refill(cache, bin, batch, most_batch_bytes(request, refill.shard->type));
    refill_take(&refill);
    if (unlikely(batch->count == 0))
        return NULL;

    request->grown_bytes = refill.grown_bytes;
    request->batch_count = batch->count;
    request->held_bytes = refill.held_bytes;
    if (bin) {
        bin->shard = (uint16_t)(refill.shard->number + 1);
        bin_refill(bin, batch);
        if (bin->reciprocal && !is_ruled_group[bin->size_bin])
            bin->floor &= ~INLINE_MALLOC_OFF;
    }
    void *chunk = clear_freed_mark(batch->chunks[0]);
    if (request->zeroed)
        residency_clear_chunk(chunk, request->size, address_map_get(chunk), refill.was_absent);
    return chunk;
}

static void *take_range(struct thread_cache *cache, struct range *range,
                        const struct heap_request *request)
{
    cache_flush_stretch(cache, &range->leftover);
    struct refill refill;
    refill.shard = range->shard ? range->shard : shard_of_class(request->arena, CLASS_MIXED);
    if (unlikely(!refill.shard))
        return NULL;
    refill.keeps_apart = true;
    refill.grown_bytes = 0;
    struct batch *batch = &refill.batch;
    batch->size = request->size;
    batch->most_size = request->size + min_size(budget_of(cache) / RANGE_DIVISOR, RANGE_BYTES);
    batch->alignment = CHUNK_ALIGNMENT;
    batch->count = 0;
    batch->wanted = batch->most = 1;
    refill_take(&refill);
    if (unlikely(batch->count == 0))
        return NULL;
    range_renew(range, batch->chunks[0], batch->size, refill.shard);
    void *chunk = range_cut(range, request->size);
    if (request->zeroed)
        residency_clear_chunk(chunk, request->size, address_map_get(chunk), refill.was_absent);
    return chunk;
}

enum heap_result heap_allocate(struct heap_request *request, void **chunk)
{
    struct thread_cache *cache = enter();
    if (unlikely(!cache))
        return HEAP_REFUSED;
    struct range *range = cache_find_range(cache, request->arena, request->alignment);
    *chunk = unlikely(range) ? take_range(cache, range, request) : take_batch(cache, request);
    request->is_in_burst = unlikely(learner_thread.unreported >= LEARNER_STEP) && learner_report();
    leave(cache);
    return likely(*chunk) ? HEAP_DONE : HEAP_FAILED;
}

bool heap_free(void *chunk, size_t usable, struct bin_key key)
{
    struct thread_cache *cache = enter();
    if (unlikely(!cache))
        return false;
    if (cache == &no_cache)
        flush_chunk(chunk);
    else
        bin_overflow(cache, bin_key_is_cached(key, usable) ? cache_get_bin(cache, key) : NULL,
                     chunk, usable);
    leave(cache);
    return true;
}

bool heap_resize(struct span *span, void *chunk, size_t size)
{
    if (!context_method_table[word_method(span_word(span))]->resize || size > MEDIUM_MAX ||
        !gate_enter())
        return false;
    bool is_resized = flush_resize(span, chunk, size);
    if (unlikely(own_cache == &no_cache))
        learner_report();
    gate_leave();
    return is_resized;
}

void heap_flush_own_cache(void)
{
    bool has_claimed = parking_claim();
    struct thread_cache *cache = suspend_cache();
    if (cache != &no_cache)
        cache_flush(cache);
    resume_cache(cache);
    if (has_claimed)
        parking_park();
}

bool heap_trim(void)
{
    heap_flush_own_cache();
    if (ASSERTIONS_ARE_ON)
        walk_verify_heap();
    return purge_all();
}

/* What was in the other threads' caches stays live for good. */
void heap_after_fork(void)
{
    lender_after_fork();
    budget_after_fork(parked_cache ? parked_cache : own_cache);
    parking_after_fork();
}
