#include "pages/page_heap.h"

#include "pages/address_map.h"
#include "pages/cache_limit.h"
#include "pages/free_pages.h"
#include "pages/ledger.h"
#include "pages/meta.h"

/* Trading a cache this small would be all system calls. */
#define TRADE_FLOOR (CACHE_MIN / 4)

static struct cache_limit limit;
static struct page_usage usage;
static size_t faulted_bytes; /* by the change under way */

/* Copies for those who look without the lock.  They seldom change, and share a line. */
static struct {
    _Alignas(CACHE_LINE) _Atomic size_t limit_bytes;
    _Atomic size_t cut_megabytes;
    _Atomic uint64_t period_start;
    _Atomic bool has_floor;
} published = {.limit_bytes = CACHE_MIN};

static _Alignas(CACHE_LINE) _Atomic ptrdiff_t idle_bytes;

static const void *_Atomic released_starts[16];
static unsigned released_count;

static void note_peaks(void)
{
    usage.peak_cut_bytes = max_size(usage.peak_cut_bytes, usage.cut_bytes);
    usage.peak_mapping_bytes = max_size(usage.peak_mapping_bytes, usage.mapping_bytes);
    usage.peak_mapping_count = max_size(usage.peak_mapping_count, usage.mapping_count);
}

static void note_fault(size_t bytes, uint64_t now)
{
    cache_limit_note_fault(&limit, bytes, now);
    faulted_bytes += bytes;
}

static void evict(size_t keep, uint64_t now)
{
    size_t evicted = free_pages_evict(keep);
    if (evicted)
        cache_limit_note_return(&limit, evicted, now);
}

/* The idle pages inside blocks take up to half of the largest cache. */
static size_t room_for_runs(void)
{
    size_t left = CACHE_MAX - min_size(pages_idle_bytes(), CACHE_MAX / 2);
    return min_size(cache_limit_bytes(&limit), max_size(left, limit.floor));
}

static void publish(_Atomic uint64_t *copy, uint64_t value)
{
    if (atomic_load_explicit(copy, memory_order_relaxed) != value)
        atomic_store_explicit(copy, value, memory_order_relaxed);
}

static void publish_and_unlock(void)
{
    publish(&published.limit_bytes, cache_limit_bytes(&limit));
    publish(&published.cut_megabytes, usage.cut_bytes / MIB);
    publish(&published.period_start, limit.period_start);
    if (ledger)
        SHARED_STORE(ledger->cached_bytes, cached_bytes());
    free_pages_unlock();
}

/* Every change to the page heap ends here. */
static void settle_and_unlock(uint64_t now)
{
    cache_limit_note_level(&limit, cached_bytes(), now);

    /* An overflow makes half a minimal cache of room, so that pages go back in batches. */
    if (cached_bytes() > room_for_runs())
        evict(room_for_runs() - CACHE_MIN / 2, now);

    size_t faulted = faulted_bytes;
    faulted_bytes = 0;
    if (faulted && cached_bytes() > TRADE_FLOOR && cache_limit_may_trade(&limit, now)) {
        size_t keep = cached_bytes() - min_size(faulted, cached_bytes() - TRADE_FLOOR);
        cache_limit_note_trade(&limit, free_pages_evict(keep), now);
    }
    note_peaks();

    publish_and_unlock();
}

/* Sets the span's range to the first `size` bytes of a run.  Returns how many are dirty. */
static size_t cut_from(struct run_pool *pool, struct span *run, struct span *span, size_t size)
{
    size_t dirty = pool == &clean_runs && run->is_zeroed ? 0 : size;
    span->start = runs_cut(pool, run, size);
    span->size = size;
    return dirty;
}

static bool acquire_cut(struct span *span, size_t size, size_t *dirty, uint64_t now)
{
    struct run_pool *pool = &dirty_runs;
    struct span *run = runs_find(pool, size);
    if (!run) {
        pool = &clean_runs;
        while (!(run = runs_find(pool, size)))
            if (!free_pages_add_region(size, usage.cut_bytes))
                return false;
        note_fault(size, now);
    }
    *dirty = cut_from(pool, run, span, size);
    span->kind = SPAN_CUT;
    address_map_set(span->start, size, span);
    usage.cut_bytes += size;
    return true;
}

/* Only a mapping's first page is in the map: it holds one chunk, which starts there. */
static void enter_mapping(struct span *span)
{
    address_map_set(span->start, BLOCK_UNIT, span);
    usage.mapping_bytes += span->size;
    usage.mapping_count++;
}

static void leave_mapping(const struct span *span)
{
    address_map_set(span->start, BLOCK_UNIT, NULL);
    atomic_store_explicit(&released_starts[released_count++ % COUNT_OF(released_starts)],
                          span->start, memory_order_relaxed);
    usage.mapping_bytes -= span->size;
    usage.mapping_count--;
}

/* MPI libraries ask for this with mallopt(), and then rely on no page ever being given up. */
static bool keeps_every_page(void)
{
    return limit.floor == PTRDIFF_MAX;
}

/* The set is only for telling a bad pointer, so it does no harm if there is no memory for it. */
static char *move_mapping(char *start, size_t old_size, size_t size)
{
    struct map_leaf *leaf = address_map_reserve();
    if (!leaf)
        return NULL;
    address_set_remove(&own_mappings, start, old_size);
    char *moved = os_remap(start, old_size, size);
    address_set_add(&own_mappings, moved ? moved : start, moved ? size : old_size);
    address_map_cover_with(leaf, moved);
    return moved;
}

/* For a span that is in no pool and not in the map.  Unlocks. */
static bool remap(struct span *span, size_t size, uint64_t now)
{
    free_pages_unlock();
    char *start = move_mapping(span->start, span->size, size);
    free_pages_lock();
    if (!start)
        return false;
    if (size > span->size)
        note_fault(size - span->size, now);
    span->start = start;
    span->size = size;
    return true;
}

/* Even a cached mapping that is too small saves faulting in that many pages.  Unlocks. */
static bool reuse_mapping(struct span *span, size_t size, size_t *dirty, uint64_t now)
{
    struct span *run = runs_find(&loose_runs, size);
    if (!run && !keeps_every_page())
        run = runs_largest(&loose_runs);
    if (!run)
        return false;
    *dirty = cut_from(&loose_runs, run, span, min_size(size, run->size));
    if (span->size == size || remap(span, size, now))
        return true;
    free_pages_unlock();
    free_pages_unmap(span->start, span->size);
    free_pages_lock();
    return false;
}

static char *map_and_cover(size_t size)
{
    char *start = os_map(size);
    if (start && !address_map_cover(start, BLOCK_UNIT)) {
        os_unmap(start, size);
        return NULL;
    }
    if (start)
        address_set_add(&own_mappings, start, size);
    return start;
}

/* Unlocks. */
static bool new_mapping(struct span *span, size_t size, size_t *dirty, uint64_t now)
{
    free_pages_unlock();
    span->start = map_and_cover(size);
    free_pages_lock();
    if (!span->start)
        return false;
    span->size = size;
    *dirty = 0;
    note_fault(size, now);
    return true;
}

static bool acquire_range(struct span *span, size_t size, size_t *dirty, uint64_t now)
{
    if (size < PAGES_MAPPING_MIN)
        return acquire_cut(span, size, dirty, now);
    size = align_up(size, os_page_size());
    if (!reuse_mapping(span, size, dirty, now) && !new_mapping(span, size, dirty, now))
        return false;
    span->kind = SPAN_MAPPING;
    enter_mapping(span);
    return true;
}

struct span *pages_acquire(size_t size, size_t state_size, size_t *dirty)
{
    struct span *span = meta_alloc(sizeof *span + state_size);
    if (!span)
        return NULL;
    uint64_t now = os_milliseconds();
    free_pages_lock();
    bool is_acquired = acquire_range(span, size, dirty, now);
    if (!is_acquired)
        runs_keep_record(span);
    settle_and_unlock(now);
    return is_acquired ? span : NULL;
}

/* Unlocks. */
static void release_cut(struct span *span, bool resident)
{
    address_map_set(span->start, span->size, &vacant_span);
    usage.cut_bytes -= span->size;
    if (resident || keeps_every_page())
        runs_add(&dirty_runs, span);
    else
        free_pages_discard(span);
}

/* Unlocks. */
static void release_mapping(struct span *span, bool is_covered)
{
    leave_mapping(span);
    if (is_covered && span->size <= max_size(CACHE_MAX, limit.floor)) {
        runs_add(&loose_runs, span);
        return;
    }
    free_pages_unlock();
    free_pages_unmap(span->start, span->size);
    free_pages_lock();
    runs_keep_record(span);
}

void pages_release(struct span *span, bool resident)
{
    uint64_t now = os_milliseconds();
    bool is_mapping = span->kind == SPAN_MAPPING;
    bool is_covered = is_mapping && address_map_cover(span->start, span->size);
    span->word = 0;
    free_pages_lock();
    if (is_mapping)
        release_mapping(span, is_covered);
    else
        release_cut(span, resident);
    settle_and_unlock(now);
}

/* Grows a span into the free run after it. */
static bool extend_into(struct run_pool *pool, struct span *span, size_t size)
{
    struct span *run = runs_starting_at(pool, span_end(span));
    if (!run || run->size < size - span->size)
        return false;
    runs_cut(pool, run, size - span->size);
    span->size = size;
    return true;
}

static bool resize_cut(struct span *span, size_t size, uint64_t now)
{
    size_t old_size = span->size;
    if (size < old_size) {
        struct span *tail = runs_spare_record();
        if (!tail)
            return false;
        tail->start = span->start + size;
        tail->size = old_size - size;
        span->size = size;
        release_cut(tail, true);
        return true;
    }
    if (!extend_into(&dirty_runs, span, size)) {
        if (!extend_into(&clean_runs, span, size))
            return false;
        note_fault(size - old_size, now);
    }
    address_map_set(span->start + old_size, size - old_size, span);
    usage.cut_bytes += size - old_size;
    return true;
}

/* Out of the map meanwhile: once the old range is unmapped, another allocator may hand it out. */
static bool resize_mapping(struct span *span, size_t size, uint64_t now)
{
    size = align_up(size, os_page_size());
    leave_mapping(span);
    bool resized = size == span->size ||
                   (size > span->size && extend_into(&loose_runs, span, size)) ||
                   (!keeps_every_page() && remap(span, size, now));
    enter_mapping(span);
    return resized;
}

bool pages_resize(struct span *span, size_t size)
{
    /* A span keeps its kind, so one that outgrows it or shrinks well out of it is copied. */
    bool is_mapping = span->kind == SPAN_MAPPING;
    if (is_mapping ? size < PAGES_MAPPING_MIN / 2 : size >= PAGES_MAPPING_MIN)
        return false;
    uint64_t now = os_milliseconds();
    struct span *for_tail = !is_mapping && size < span->size ? meta_alloc(sizeof *span) : NULL;
    free_pages_lock();
    if (for_tail)
        runs_keep_record(for_tail);
    bool resized = is_mapping ? resize_mapping(span, size, now) : resize_cut(span, size, now);
    settle_and_unlock(now);
    return resized;
}

bool pages_is_in_mapping(const void *address)
{
    return address_set_contains(&own_mappings, address);
}

bool pages_was_released(const void *address)
{
    bool is_listed = false;
    for (size_t i = 0; (uintptr_t)address % BLOCK_UNIT == 0 && i < COUNT_OF(released_starts); i++)
        is_listed |= atomic_load_explicit(&released_starts[i], memory_order_relaxed) == address;
    return is_listed && (pages_is_in_mapping(address) || !os_is_readable(address));
}

void pages_add_idle(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&idle_bytes, bytes, memory_order_relaxed);
}

size_t pages_idle_bytes(void)
{
    return (size_t)atomic_load_explicit(&idle_bytes, memory_order_relaxed);
}

size_t pages_idle_allowance(void)
{
    return atomic_load_explicit(&published.limit_bytes, memory_order_relaxed) / 2;
}

bool pages_have_floor(void)
{
    return atomic_load_explicit(&published.has_floor, memory_order_relaxed);
}

size_t pages_heap_size(void)
{
    return atomic_load_explicit(&published.cut_megabytes, memory_order_relaxed) * MIB;
}

void pages_note_purge(size_t bytes)
{
    uint64_t now = os_milliseconds();
    free_pages_lock();
    cache_limit_note_return(&limit, bytes, now);
    settle_and_unlock(now);
}

void pages_note_refault(size_t bytes)
{
    uint64_t now = os_milliseconds();
    free_pages_lock();
    note_fault(bytes, now);
    settle_and_unlock(now);
}

void pages_set_cache_floor(size_t bytes)
{
    uint64_t now = os_milliseconds();
    free_pages_lock();
    limit.floor = bytes;
    published.has_floor = bytes > 0;
    settle_and_unlock(now);
}

void pages_tick(uint64_t now)
{
    if (now < atomic_load_explicit(&published.period_start, memory_order_relaxed) + CACHE_PERIOD)
        return;
    free_pages_lock();
    settle_and_unlock(now);
}

bool pages_trim(void)
{
    free_pages_lock();
    bool trimmed = free_pages_evict(0) > 0;
    publish_and_unlock();
    return trimmed;
}

void pages_unmap_unused(void)
{
    free_pages_lock();
    free_pages_unmap_all();
    publish_and_unlock();
}

struct page_usage pages_usage(void)
{
    free_pages_lock();
    struct page_usage now = usage;
    now.cached_bytes = cached_bytes();
    free_pages_unlock();
    return now;
}
