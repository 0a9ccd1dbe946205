#include "pages/page_heap.h"

#include "base/os.h"
#include "pages/address_map.h"
#include "pages/free_pages.h"
#include "pages/huge_pages.h"
#include "pages/ledger_counters.h"
#include "pages/meta.h"
#include "pages/page_cache.h"

/* Moving a cached run to the front of a new mapping is worth the system call from this size. */
#define LEAST_MOVED (256 * KIB)

/* Among many mappings each move may leave the kernel two more, until there are few again. */
#define MOST_MOVES_AMONG_MANY 8192

static struct page_usage peaks;
static unsigned moves_among_many;

/* For those who look without the lock.  It seldom changes. */
static _Alignas(CACHE_LINE) _Atomic size_t cut_megabytes;

static const void *_Atomic released_chunks[16];
static unsigned released_count;

static struct zone *zone_of(const struct span *span)
{
    return span->kind == SPAN_MAPPING ? &mapping_zone : &region_zone;
}

static void finish_and_unlock(void)
{
    peaks.peak_cut_bytes = max_size(peaks.peak_cut_bytes, region_zone.used_bytes);
    peaks.peak_mapping_bytes = max_size(peaks.peak_mapping_bytes, mapping_zone.used_bytes);
    peaks.peak_mapping_count = max_size(peaks.peak_mapping_count, mapping_zone.used_count);
    if (pages_heap_size() != align_down(region_zone.used_bytes, MIB))
        atomic_store_explicit(&cut_megabytes, region_zone.used_bytes / MIB, memory_order_relaxed);
    page_cache_update_and_unlock();
}

/* Only a mapping's first page is in the map: it holds one chunk, which starts there. */
static size_t size_in_map(const struct span *span)
{
    return span->kind == SPAN_MAPPING ? BLOCK_UNIT : span->size;
}

static void start_using(struct span *span)
{
    address_map_set(span->start, size_in_map(span), span);
    zone_of(span)->used_bytes += span->size;
    zone_of(span)->used_count++;
}

static void stop_using(const struct span *span)
{
    address_map_set(span->start, size_in_map(span), zone_of(span)->dirty.filler);
    zone_of(span)->used_bytes -= span->size;
    zone_of(span)->used_count--;
    if (span->kind == SPAN_MAPPING)
        atomic_store_explicit(&released_chunks[released_count++ % COUNT_OF(released_chunks)],
                              span->start + span->chunk_offset, memory_order_relaxed);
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

static bool may_move(size_t size)
{
    return !page_cache_keeps_every_page() && free_pages_may_split(&mapping_zone, size);
}

/* Grows a mapping that is in no pool and not in the map.  Unlocks. */
static bool remap(struct span *span, size_t size)
{
    free_pages_unlock();
    char *start = move_mapping(span->start, span->size, size);
    free_pages_lock();
    if (!start)
        return false;
    page_cache_note_fault(size - span->size);
    span->start = start;
    span->size = size;
    return true;
}

/* Even a cached run that is too small saves faulting in that many pages.  Unlocks. */
static bool grow_cached_mapping(struct span *span, size_t size, size_t *dirty)
{
    struct span *run = runs_largest(&mapping_zone.dirty);
    if (!run || run->size < LEAST_MOVED || run->size >= size || !may_move(run->size))
        return false;
    runs_remove(&mapping_zone.dirty, run);
    *dirty = run->size;
    if (!remap(run, size)) {
        runs_add(&mapping_zone.dirty, run);
        return false;
    }
    span->start = run->start;
    span->size = size;
    runs_keep_record(run);
    return true;
}

/* Needs a spare record if the alignment is more than a unit. */
static bool cut_from(struct run_pool *pool, struct span *span, size_t size, size_t alignment,
                     size_t *dirty)
{
    struct span *run = runs_find(pool, size, alignment);
    if (!run)
        return false;
    *dirty = !pool->ages && run->is_zeroed ? 0 : size;
    runs_align(pool, run, alignment);
    span->start = runs_cut(pool, run, size);
    span->size = size;
    counters_note_fault(runs_take_absent(pool, size));
    return true;
}

/* Unlocks. */
static bool cut_from_new_piece(struct span *span, size_t size, size_t *dirty)
{
    if (!huge_pages_are_wanted(region_zone.used_bytes) || !free_pages_promote_piece())
        return false;
    page_cache_note_fault(size);
    return cut_from(&region_zone.dirty, span, size, BLOCK_UNIT, dirty);
}

/* Unlocks. */
static bool acquire_range(struct span *span, size_t size, size_t alignment, size_t *dirty)
{
    struct zone *zone = zone_of(span);
    bool needs_record = alignment > BLOCK_UNIT;
    if (needs_record && !free_pages_stock_record())
        return false;
    if (cut_from(&zone->dirty, span, size, alignment, dirty) ||
        (!needs_record &&
         (zone == &mapping_zone ? grow_cached_mapping : cut_from_new_piece)(span, size, dirty)))
        return true;
    while (!cut_from(&zone->clean, span, size, alignment, dirty))
        if (!free_pages_grow(zone, size, alignment) || (needs_record && !free_pages_stock_record()))
            return false;
    page_cache_note_fault(size);
    return true;
}

struct span *pages_acquire(size_t size, size_t alignment, size_t state_size, size_t *dirty)
{
    struct span *span = meta_alloc(sizeof *span + state_size);
    if (!span)
        return NULL;
    span->kind = size < PAGES_MAPPING_MIN ? SPAN_CUT : SPAN_MAPPING;
    if (span->kind == SPAN_MAPPING)
        size = align_up(size, os_page_size());
    free_pages_lock();
    bool is_acquired = acquire_range(span, size, max_size(alignment, BLOCK_UNIT), dirty);
    if (is_acquired)
        start_using(span);
    else
        runs_keep_record(span);
    finish_and_unlock();
    return is_acquired ? span : NULL;
}

/* A mapping that has moved may reach into a part of the address map that does not exist yet. */
static bool can_be_listed(const struct span *span)
{
    return span->kind != SPAN_MAPPING || address_map_cover(span->start, span->size);
}

void pages_release(struct span *span, bool resident)
{
    struct zone *zone = zone_of(span);
    bool is_listable = can_be_listed(span);
    span->word = 0;
    free_pages_lock();
    stop_using(span);
    if (span->was_purged)
        page_cache_forget_purge((size_t)span->absent_count * BLOCK_UNIT);
    bool is_kept = is_listable && (resident || page_cache_keeps_every_page());
    if (!is_kept)
        counters_note_return(span->size - (size_t)span->absent_count * BLOCK_UNIT);
    else if (unlikely(ledger))
        zone->dirty.absent_pages += span->absent_count;
    if (!is_listable) {
        free_pages_unlock();
        free_pages_unmap(span->start, span->size);
        meta_free(span);
        return;
    }
    if (is_kept)
        runs_add(&zone->dirty, span);
    else
        free_pages_return(zone, span);
    finish_and_unlock();
}

static bool shrink(struct span *span, size_t size)
{
    struct span *tail = can_be_listed(span) ? meta_alloc(sizeof *tail) : NULL;
    if (!tail)
        return false;
    struct zone *zone = zone_of(span);
    tail->start = span->start + size;
    tail->size = span->size - size;
    free_pages_lock();
    span->size = size;
    zone->used_bytes -= tail->size;
    if (zone == &region_zone)
        address_map_set(tail->start, tail->size, zone->dirty.filler);
    runs_add(&zone->dirty, tail);
    finish_and_unlock();
    return true;
}

/* Grows a span into the free run after it, as far as `size` or as the run goes. */
static size_t extend_into(struct run_pool *pool, struct span *span, size_t size)
{
    struct span *run = runs_starting_at(pool, span_end(span));
    size_t added = run ? min_size(run->size, size - span->size) : 0;
    if (added == 0)
        return 0;
    runs_cut(pool, run, added);
    counters_note_fault(runs_take_absent(pool, added));
    if (span->kind == SPAN_CUT)
        address_map_set(span_end(span), added, span);
    zone_of(span)->used_bytes += added;
    span->size += added;
    return added;
}

static bool has_room_after(const struct span *span, size_t size)
{
    const struct span *dirty = runs_starting_at(&zone_of(span)->dirty, span_end(span));
    const char *end = span_end(dirty ? dirty : span);
    const struct span *clean = runs_starting_at(&zone_of(span)->clean, end);
    return (clean ? span_end(clean) : end) >= span->start + size;
}

/* A copy would take time, and make every page of the chunk resident. */
static bool may_move_to_grow(size_t size)
{
    if (free_pages_may_split(&mapping_zone, 0))
        moves_among_many = 0;
    if (may_move(size))
        return true;
    if (page_cache_keeps_every_page() || moves_among_many == MOST_MOVES_AMONG_MANY)
        return false;
    moves_among_many++;
    return true;
}

/* Out of the map meanwhile: once the old range is unmapped, another allocator may hand it out. */
static bool move_and_grow(struct span *span, size_t size)
{
    size_t old_size = span->size;
    stop_using(span);
    bool is_grown = remap(span, size);
    start_using(span);
    counters_note_fault(span->size - old_size);
    return is_grown;
}

static bool grow(struct span *span, size_t size)
{
    free_pages_lock();
    bool is_grown = has_room_after(span, size);
    if (is_grown) {
        extend_into(&zone_of(span)->dirty, span, size);
        size_t fresh = extend_into(&zone_of(span)->clean, span, size);
        page_cache_note_fault(fresh);
        counters_note_fault(fresh);
    } else if (span->kind == SPAN_MAPPING && may_move_to_grow(span->size)) {
        is_grown = move_and_grow(span, size);
    }
    finish_and_unlock();
    return is_grown;
}

bool pages_resize(struct span *span, size_t size)
{
    /* A span keeps its zone, so one that outgrows it or shrinks well out of it is copied. */
    bool is_mapping = span->kind == SPAN_MAPPING;
    if (is_mapping ? size < PAGES_MAPPING_MIN / 2 : size >= PAGES_MAPPING_MIN)
        return false;
    if (is_mapping)
        size = align_up(size, os_page_size());
    return size == span->size || (size < span->size ? shrink(span, size) : grow(span, size));
}

bool pages_is_in_mapping(const void *address)
{
    return address_set_contains(&own_mappings, address);
}

bool pages_was_released(const void *address)
{
    bool is_listed = false;
    for (size_t i = 0; (uintptr_t)address % CACHE_LINE == 0 && i < COUNT_OF(released_chunks); i++)
        is_listed |= atomic_load_explicit(&released_chunks[i], memory_order_relaxed) == address;
    return is_listed && (pages_is_in_mapping(address) || !os_is_readable(address));
}

size_t pages_heap_size(void)
{
    return atomic_load_explicit(&cut_megabytes, memory_order_relaxed) * MIB;
}

void pages_unmap_unused(void)
{
    free_pages_lock();
    free_pages_unmap_all();
    finish_and_unlock();
}

struct page_usage pages_usage(void)
{
    free_pages_lock();
    struct page_usage usage = peaks;
    usage.cut_bytes = region_zone.used_bytes;
    usage.mapping_bytes = mapping_zone.used_bytes;
    usage.mapping_count = mapping_zone.used_count;
    usage.cached_bytes = cached_bytes();
    free_pages_unlock();
    return usage;
}
