/*
 * How large a bin is.  It starts with no room, and grows a little each time that it misses.  Each
 * slot has a cost against the thread's budget.  Bins are halved when their thread keeps running
 * into that, and as time passes.
 */
#include "heap/bin.h"

#include <string.h>

#include "heap/bin_flush.h"
#include "heap/budget.h"
#include "heap/call_cache.h"
#include "pages/meta.h"

/*
 * A cached chunk can pin a whole page.  But the chunks of a batch lie together, and so do most
 * temporaries, so a slot is charged by the page only once its bin is seen to drain scattered
 * chunks.
 */
#define LEAST_SLOT_COST 256

/* An arena's bin has batches, or temporaries that are in use, and either lie on few pages. */
#define LEAST_ARENA_SLOT_COST 64

/* A draining bin is half full on average. */
#define SCATTERED_SLOT_COST (BLOCK_UNIT / 2)

/* What a draining bin has at the end stays there, so scattered chunks wait in small numbers. */
#define SCATTERED_CAPACITY 16

/* Where chunks go both ways: room for a batch in each direction. */
#define SMALL_CAPACITY (2 * BATCH_MAX)

/* Medium chunks come one at a time, so a deep bin saves little. */
#define MEDIUM_CAPACITY 16

/* One cache line of slots. */
#define LEAST_SLOTS_LOG2 3

/* A busy bin soon wants its records back, and those come from a pool that threads share. */
#define HALVINGS_PER_SHRINK 16

/* A thread that has emptied this much is freeing a burst, whose pages its cache must not pin. */
#define EMPTIED_PER_FLUSH (1 * MIB)

_Static_assert(MEDIUM_BINS * sizeof(struct bin) <= META_MAX_SIZE, "the medium bins are one record");
_Static_assert(FIRST_MEDIUM_BIN + MEDIUM_BINS <= UINT8_MAX, "a bin has room for its number");

static size_t slot_cost(const struct bin *bin)
{
    return (size_t)bin->slot_cost * CHUNK_ALIGNMENT;
}

static void set_slot_cost(struct thread_cache *cache, struct bin *bin, size_t cost)
{
    size_t others = cache->cost - bin_capacity(bin) * slot_cost(bin);
    size_t least = bin->reciprocal ? LEAST_SLOT_COST : LEAST_ARENA_SLOT_COST;
    bin->slot_cost = (uint16_t)(max_size(cost, least) / CHUNK_ALIGNMENT);
    budget_set_cost(cache, others + bin_capacity(bin) * slot_cost(bin));
}

/* `slots` may be NULL, for a bin with no room. */
static void set_slots(struct bin *bin, uintptr_t *slots, unsigned log2)
{
    uintptr_t *old = bin_slots(bin), shift = (uintptr_t)slots - (uintptr_t)old;
    bin->top = (uintptr_t *)((uintptr_t)bin->top + shift);
    bin->floor += shift;
    bin->limit = (uint16_t)(bin->limit + shift);
    bin->slots_log2 = log2;
    if (old)
        meta_free(old);
}

/* False if there is no memory for them. */
static bool replace_slots(struct bin *bin, unsigned log2)
{
    uintptr_t *slots = meta_alloc(sizeof *slots << log2);
    if (!slots)
        return false;
    if (bin_slots(bin))
        memcpy(slots, bin_slots(bin), bin_count(bin) * sizeof *slots);
    set_slots(bin, slots, log2);
    return true;
}

static unsigned slots_log2_for(unsigned capacity)
{
    return (unsigned)max_size(ceil_log2(max_size(capacity, 1)), LEAST_SLOTS_LOG2);
}

static void set_capacity(struct thread_cache *cache, struct bin *bin, unsigned capacity)
{
    bin_flush_oldest(cache, bin, bin_count(bin) - (unsigned)min_size(bin_count(bin), capacity));
    unsigned log2 = slots_log2_for(capacity);
    if (capacity > 0 && log2 > bin->slots_log2 && !replace_slots(bin, log2))
        return;
    budget_set_cost(cache,
                    cache->cost - bin_capacity(bin) * slot_cost(bin) + capacity * slot_cost(bin));
    bin->limit = (uint16_t)(bin->floor + capacity * sizeof *bin->top);
}

/* By a quarter, so that a bin takes some 300 calls to reach its full size. */
static void grow(struct thread_cache *cache, struct bin *bin, unsigned least_step, unsigned most)
{
    if (bin_capacity(bin) >= most)
        return;
    unsigned step =
        (unsigned)min_size(max_size(bin_capacity(bin) / 4U, least_step), most - bin_capacity(bin));
    if (budget_allows(cache, step * slot_cost(bin), bin_capacity(bin) < least_step))
        set_capacity(cache, bin, bin_capacity(bin) + step);
}

void cache_init(struct thread_cache *cache, const bool is_ruled[1 + SMALL_CLASSES])
{
    cache_tick_soon(cache);
    for (unsigned size_class = 1; size_class <= SMALL_CLASSES; size_class++)
        cache->small[size_class] = (struct bin){
            .floor = is_ruled[size_class] ? INLINE_MALLOC_OFF : 0,
            .reciprocal = bin_reciprocal(class_size(size_class)),
            .size_bin = (uint8_t)size_class,
        };
}

static struct bin *add_medium_bins(struct thread_cache *cache, struct bin_key key)
{
    cache->medium = meta_alloc(MEDIUM_BINS * sizeof *cache->medium);
    for (unsigned i = 0; cache->medium && i < MEDIUM_BINS; i++)
        cache->medium[i].size_bin = (uint8_t)(FIRST_MEDIUM_BIN + i);
    return cache_find_bin(cache, key);
}

static struct bin *add_hashed_bin(struct thread_cache *cache, struct bin_key key)
{
    if (!cache->buckets)
        cache->buckets = meta_alloc(sizeof(struct hashed_bin *) << CACHE_BUCKETS_LOG2);
    struct hashed_bin *hashed = cache->buckets ? meta_alloc(sizeof *hashed) : NULL;
    if (!hashed)
        return NULL;
    struct hashed_bin **bucket = &cache->buckets[bucket_of(key)];
    hashed->bin.size_bin = (uint8_t)key.size_bin;
    hashed->arena = key.arena;
    hashed->next = *bucket;
    *bucket = hashed;
    budget_set_cost(cache, cache->cost + LEAST_SLOT_COST);
    return &hashed->bin;
}

static void remove_hashed_bin(struct thread_cache *cache, struct hashed_bin **link)
{
    struct hashed_bin *hashed = *link;
    MCXT_ASSERT(bin_capacity(&hashed->bin) == 0);
    *link = hashed->next;
    call_cache_drop(cache);
    if (bin_slots(&hashed->bin))
        meta_free(bin_slots(&hashed->bin));
    meta_free(hashed);
    budget_set_cost(cache, cache->cost - LEAST_SLOT_COST);
}

/* Flushes the ranges, and calls `visit` on every bin.  That returns true if its records are to go.
 */
static void visit_bins(struct thread_cache *cache,
                       bool (*visit)(struct thread_cache *, struct bin *))
{
    for (unsigned i = 0; i < THREAD_RANGES; i++) {
        cache_flush_stretch(cache, &cache->ranges[i].current);
        cache_flush_stretch(cache, &cache->ranges[i].leftover);
    }
    for (unsigned size_class = 1; size_class <= SMALL_CLASSES; size_class++)
        if (bin_slots(&cache->small[size_class]))
            visit(cache, &cache->small[size_class]);
    for (unsigned i = 0; cache->medium && i < MEDIUM_BINS; i++)
        if (bin_slots(&cache->medium[i]) && visit(cache, &cache->medium[i]))
            set_slots(&cache->medium[i], NULL, 0);
    for (size_t bucket = 0; cache->buckets && bucket < 1U << CACHE_BUCKETS_LOG2; bucket++) {
        for (struct hashed_bin **link = &cache->buckets[bucket]; *link;) {
            if (visit(cache, &(*link)->bin))
                remove_hashed_bin(cache, link);
            else
                link = &(*link)->next;
        }
    }
}

static bool flush_bin(struct thread_cache *cache, struct bin *bin)
{
    bin_flush_oldest(cache, bin, bin_count(bin));
    return false;
}

/*
 * How many of the next chunks lie side by side, from the middle of a cache line to the end of one
 * or of their block.  That is how a batch looks when the program has taken part of a line.  If the
 * rest went back to the block, another thread would get it.
 */
static unsigned rest_of_line(const struct bin *bin)
{
    if (!process_has_threads() || bin->size_bin > SMALL_CLASSES || bin->has_overflowed ||
        bin_count(bin) == 0)
        return 0;
    size_t size = class_size(bin->size_bin);
    char *next = slot_chunk(bin->top[-1]);
    const struct span *span = address_map_get(next);
    unsigned count = 0;
    for (; (uintptr_t)next % CACHE_LINE && address_map_get(next + size - 1) == span; next += size)
        if (++count > bin_count(bin) || slot_chunk(*(bin->top - count)) != next)
            return 0;
    return count;
}

static bool halve_bin(struct thread_cache *cache, struct bin *bin)
{
    bin_flush_oldest(cache, bin, bin_count(bin) - rest_of_line(bin));
    set_capacity(cache, bin, (unsigned)max_size(bin_capacity(bin) / 2U, bin_count(bin)));
    bin->has_overflowed = false;
    return false;
}

/* The same, and gives up records.  A bin with no room stays for a round if it is in use. */
static bool shrink_bin(struct thread_cache *cache, struct bin *bin)
{
    bool is_unused = bin_capacity(bin) == 0 && !bin->has_overflowed;
    halve_bin(cache, bin);
    if (!is_unused && slots_log2_for(bin_capacity(bin)) + 1 < bin->slots_log2)
        replace_slots(bin, slots_log2_for(bin_capacity(bin)));
    return is_unused;
}

void cache_flush(struct thread_cache *cache)
{
    visit_bins(cache, flush_bin);
    cache->emptied_bytes = 0;
}

void cache_decay(struct thread_cache *cache)
{
    visit_bins(cache, shrink_bin);
    cache->denials = 0;
}

static bool empty_bin(struct thread_cache *cache, struct bin *bin)
{
    set_capacity(cache, bin, 0);
    set_slots(bin, NULL, 0);
    return true;
}

void cache_empty(struct thread_cache *cache)
{
    visit_bins(cache, empty_bin);
    call_cache_drop(cache);
    if (cache->buckets)
        meta_free(cache->buckets);
    if (cache->medium)
        meta_free(cache->medium);
    cache->buckets = NULL;
    cache->medium = NULL;
    MCXT_ASSERT(cache->cost == 0 && !cache->has_share);
}

static void keep_to_budget(struct thread_cache *cache)
{
    enum budget_state state = budget_state(cache);
    if (likely(state == BUDGET_KEPT))
        return;
    bool shrinks = state == BUDGET_FAR_OVER || ++cache->halvings % HALVINGS_PER_SHRINK == 0;
    visit_bins(cache, shrinks ? shrink_bin : halve_bin);
    cache->denials = 0;
}

struct bin *cache_get_bin(struct thread_cache *cache, struct bin_key key)
{
    keep_to_budget(cache);
    struct bin *bin = cache_find_bin(cache, key);
    if (likely(bin) || !budget_allows(cache, LEAST_SLOT_COST, true))
        return bin;
    return (key.arena ? add_hashed_bin : add_medium_bins)(cache, key);
}

/* A medium bin gets only what is freed into it, so it is worth room only if frees have missed. */
void bin_plan_refill(struct thread_cache *cache, struct bin *bin, struct batch *batch,
                     size_t most_bytes)
{
    batch->wanted = batch->most = 1;
    if (!bin)
        return;
    if (bin->overflows >= DRAINING_OVERFLOWS)
        flush_bin(cache, bin);
    if (bin->overflows >= DRAINING_OVERFLOWS || !bin->slot_cost)
        set_slot_cost(cache, bin, batch->size);
    bin->overflows = 0;
    if (batch->size > SMALL_MAX) {
        if (bin->has_overflowed)
            grow(cache, bin, 1, MEDIUM_CAPACITY);
        return;
    }
    if (most_bytes < 2 * batch->size)
        return;

    /* Where chunks come back, half of the bin is left for them. */
    grow(cache, bin, BATCH_LINE_CHUNKS, bin->has_overflowed ? SMALL_CAPACITY : BATCH_MAX);
    size_t room = bin_capacity(bin) - bin_count(bin);
    size_t wanted = bin->has_overflowed ? room / 2 : room;
    batch->most = (unsigned)min_size(room + 1, BATCH_MAX);
    wanted = min_size(wanted, batch->most - min_size(batch->most, BATCH_LINE_CHUNKS));
    batch->wanted = (unsigned)max_size(min_size(wanted, most_bytes / batch->size), 1);
}

/*
 * The last goes in first, so that they come out in order of address.  On a tagged page the marks
 * are there already, but writing them again has the cache misses of a whole batch overlap.
 */
void bin_refill(struct bin *bin, const struct batch *batch)
{
    MCXT_ASSERT(bin_count(bin) + batch->count - 1 <= bin_capacity(bin));
    uintptr_t *slot = bin->top;
    uint64_t secret = freed_mark_secret;
    for (void *const *chunk = &batch->chunks[batch->count - 1]; chunk > batch->chunks; chunk--) {
        *slot++ = (uintptr_t)*chunk;
        set_freed_mark_with(*chunk, secret);
    }
    bin->top = slot;
}

/* Chunks are going one way, so the bin is worth no more than the locks that its batches save. */
static void drain(struct thread_cache *cache, struct bin *bin, size_t usable)
{
    if (usable > SMALL_MAX) {
        flush_bin(cache, bin);
        set_capacity(cache, bin, bin_capacity(bin) / 2U);
        return;
    }
    bool pins_pages =
        bin_count(bin) ? bin_pass_on(cache, bin) : slot_cost(bin) == SCATTERED_SLOT_COST;
    bin->floor |= INLINE_MALLOC_OFF;
    set_slot_cost(cache, bin, pins_pages ? SCATTERED_SLOT_COST : usable);
    if (pins_pages && bin_capacity(bin) > SCATTERED_CAPACITY)
        set_capacity(cache, bin, SCATTERED_CAPACITY);
    else if (cache->cost > budget_of(cache))
        set_capacity(cache, bin, bin_capacity(bin) / 2U);
    else
        grow(cache, bin, BATCH_LINE_CHUNKS, pins_pages ? SCATTERED_CAPACITY : BATCH_MAX);
}

static void make_room(struct thread_cache *cache, struct bin *bin, size_t usable)
{
    bin->has_overflowed = true;
    bin->overflows += bin->overflows < DRAINING_OVERFLOWS;
    if (!bin->slot_cost)
        set_slot_cost(cache, bin, usable);
    if (bin->overflows == DRAINING_OVERFLOWS) {
        drain(cache, bin, usable);
        return;
    }
    if (usable <= SMALL_MAX)
        grow(cache, bin, BATCH_LINE_CHUNKS, SMALL_CAPACITY);
    if (bin_is_full(bin))
        bin_flush_oldest(cache, bin, (bin_count(bin) + 1U) / 2);
}

void bin_overflow(struct thread_cache *cache, struct bin *bin, void *chunk, size_t usable)
{
    if (bin && bin_is_full(bin))
        make_room(cache, bin, usable);
    if (bin && !bin_is_full(bin))
        bin_push(bin, slot_make(chunk, usable));
    else
        cache_flush_chunk(cache, chunk);
    if (cache->emptied_bytes >= EMPTIED_PER_FLUSH)
        cache_flush(cache);
}
