#include "pages/free_pages.h"

#include <string.h>

#include "base/lock.h"
#include "pages/address_map.h"
#include "pages/huge_pages.h"
#include "pages/ledger_counters.h"
#include "pages/meta.h"

/* Modest steps: under mlockall() a region is resident at once, and under a ulimit it counts. */
#define REGION_MIN (1 * MIB)
#define REGION_MAX (8 * MIB)
#define GROWTH_DIVISOR 8

/* Unmapping frees page tables too.  Holes of this size take a terabyte to use up the mappings. */
#define SPLIT_MIN (2 * REGION_MAX)

/* Up to this many chunks, each in the zone of mappings can have a mapping to itself. */
#define FEW_MAPPINGS 256

/* What is left of a run that is being evicted goes too, unless it is this large. */
#define LEAST_REMAINDER (64 * KIB)

static struct span vacant_span;

static struct lock pages_lock;

static struct ring ages;

struct zone region_zone = {
    .dirty = {.kind = SPAN_DIRTY, .filler = &vacant_span, .ages = &ages},
    .clean = {.kind = SPAN_CLEAN, .filler = &vacant_span},
};

struct zone mapping_zone = {
    .dirty = {.kind = SPAN_DIRTY_MAPPING, .ages = &ages},
    .clean = {.kind = SPAN_CLEAN_MAPPING},
};

void free_pages_lock(void)
{
    lock_acquire(&pages_lock);
}

/* Freeing a record may take a system call, so those that merges have left over wait until now. */
void free_pages_unlock(void)
{
    struct span *surplus = runs_take_surplus_records();
    lock_release(&pages_lock);
    for (struct span *next; surplus; surplus = next) {
        next = (struct span *)surplus->link.next;
        meta_free(surplus);
    }
}

bool free_pages_stock_record(void)
{
    if (!runs_lack_records())
        return true;
    free_pages_unlock();
    struct span *record = meta_alloc(sizeof *record);
    free_pages_lock();
    if (record)
        runs_keep_record(record);
    return record != NULL;
}

bool free_pages_may_split(const struct zone *zone, size_t size)
{
    return size >= SPLIT_MIN || (zone == &mapping_zone && zone->used_count < FEW_MAPPINGS);
}

/* The set is only for telling a bad pointer, so it does no harm if there is no memory for it. */
static void claim_addresses(const struct zone *zone, char *start, size_t size)
{
    if (zone == &mapping_zone)
        address_set_add(&own_mappings, start, size);
    else
        address_map_set(start, size, &vacant_span);
}

static void disclaim_addresses(const struct zone *zone, char *start, size_t size)
{
    if (zone == &mapping_zone)
        address_set_remove(&own_mappings, start, size);
    else
        address_map_forget(start, size);
}

static bool map_run(const struct zone *zone, struct span *run, size_t size)
{
    run->size = align_up(size, os_page_size());
    run->start = zone == &mapping_zone ? os_map(run->size) : os_map_sparse(run->size);
    if (run->start && !address_map_cover(run->start, run->size)) {
        os_unmap(run->start, run->size);
        run->start = NULL;
    }
    return run->start != NULL;
}

static struct span *new_run(const struct zone *zone, size_t least, size_t wanted)
{
    struct span *run = meta_alloc(sizeof *run);
    if (!run)
        return NULL;
    if (!(wanted > least && map_run(zone, run, wanted)) && !map_run(zone, run, least)) {
        meta_free(run);
        return NULL;
    }
    claim_addresses(zone, run->start, run->size);
    if (zone == &mapping_zone)
        huge_pages_offer(run->start, run->size);
    run->is_zeroed = true;
    return run;
}

/* Some kernels leave a gap after each new mapping, so many chunks must come out of few. */
static size_t growth_step(const struct zone *zone)
{
    size_t step = (zone->used_bytes + zone->clean.bytes) / GROWTH_DIVISOR;
    if (zone == &mapping_zone)
        return zone->used_count < FEW_MAPPINGS ? 0 : step;
    return min_size(max_size(step, REGION_MIN), REGION_MAX);
}

bool free_pages_grow(struct zone *zone, size_t size, size_t alignment)
{
    size_t wanted = growth_step(zone);
    free_pages_unlock();
    struct span *run =
        new_run(zone, size + alignment - min_size(alignment, os_page_size()), wanted);
    free_pages_lock();
    if (run)
        runs_add(&zone->clean, run);
    return run != NULL;
}

bool free_pages_promote_piece(void)
{
    struct run_pool *clean = &region_zone.clean;
    struct span *piece = free_pages_stock_record() ? runs_spare_record() : NULL, *run = NULL;
    if (!piece)
        return false;

    /* Holes that are too small for a piece are passed over only while they are few. */
    while (free_pages_stock_record() && !(run = runs_find(clean, HUGE_PIECE, HUGE_PIECE)))
        if (clean->bytes > region_zone.used_bytes / 4 ||
            !free_pages_grow(&region_zone, HUGE_PIECE, HUGE_PIECE))
            break;
    if (!run) {
        runs_keep_record(piece);
        return false;
    }
    runs_align(clean, run, HUGE_PIECE);
    piece->size = HUGE_PIECE;
    piece->start = runs_cut(clean, run, HUGE_PIECE);
    free_pages_unlock();
    huge_pages_promote(piece->start);
    counters_note_fault(HUGE_PIECE);
    free_pages_lock();
    runs_add(&region_zone.dirty, piece);
    return true;
}

struct range {
    char *start;
    size_t size;
};

/* Where pages are larger than a unit, a run's ends share theirs with its neighbours. */
static struct range whole_pages_of(const struct span *run)
{
    uintptr_t first = align_up((uintptr_t)run->start, os_page_size());
    uintptr_t end = align_down((uintptr_t)span_end(run), os_page_size());
    return first < end ? (struct range){(char *)first, end - first} : (struct range){run->start, 0};
}

/* A record for a part of a clean run.  NULL if it is empty, or without memory, when it is lost. */
static struct span *new_piece(const struct span *run, char *start, const char *end)
{
    struct span *piece = start < end ? meta_alloc(sizeof *piece) : NULL;
    if (piece) {
        piece->start = start;
        piece->size = (size_t)(end - start);
        piece->is_zeroed = run->is_zeroed;
    }
    return piece;
}

/* Unlocks. */
static bool unmap_clean_run(struct zone *zone, struct span *run)
{
    struct range pages = whole_pages_of(run);
    struct span *before = run, *after = NULL;
    runs_remove(&zone->clean, run);
    free_pages_unlock();

    huge_pages_demote(pages.start, pages.size);

    /* Forget first: once it is unmapped, another allocator may hand the range out. */
    disclaim_addresses(zone, pages.start, pages.size);
    bool is_unmapped = os_unmap(pages.start, pages.size);
    if (is_unmapped) {
        before = new_piece(run, run->start, pages.start);
        after = new_piece(run, pages.start + pages.size, span_end(run));
        meta_free(run);
    } else {
        claim_addresses(zone, pages.start, pages.size);
        os_discard(pages.start, pages.size); /* Out of mappings: keep the range, not the memory. */
    }

    free_pages_lock();
    if (before)
        runs_add(&zone->clean, before);
    if (after)
        runs_add(&zone->clean, after);
    return is_unmapped;
}

/* Clears the ends by hand, or they would cost every run that they join its `is_zeroed`. */
static bool discard_and_clear(const struct span *run)
{
    struct range pages = whole_pages_of(run);
    char *tail = pages.start + pages.size;
    memset(run->start, 0, (size_t)(pages.start - run->start));
    memset(tail, 0, (size_t)(span_end(run) - tail));
    return pages.size == 0 || huge_pages_discard(pages.start, pages.size);
}

/* Gives back the page that `seam` lies inside, if the run has come to cover all of it.  Unlocks. */
static void discard_around(struct zone *zone, struct span *run, const char *seam)
{
    char *page = (char *)align_down((uintptr_t)seam, os_page_size());
    if (page == seam || page < run->start || page + os_page_size() > span_end(run))
        return;
    runs_remove(&zone->clean, run);
    free_pages_unlock();
    huge_pages_discard(page, os_page_size());
    free_pages_lock();
    runs_add(&zone->clean, run);
}

/* Unlocks. */
static void discard(struct zone *zone, struct span *run)
{
    const char *start = run->start, *end = span_end(run);
    free_pages_unlock();
    run->is_zeroed = discard_and_clear(run);
    free_pages_lock();

    /* Locked pages cannot be discarded, and a program that locks its heap expects these to go. */
    bool must_unmap = !run->is_zeroed && zone == &mapping_zone;
    runs_add(&zone->clean, run);
    discard_around(zone, run, start);
    discard_around(zone, run, end);
    if (must_unmap || free_pages_may_split(zone, run->size))
        unmap_clean_run(zone, run);
}

void free_pages_return(struct zone *zone, struct span *run)
{
    if (zone == &mapping_zone && free_pages_may_split(zone, run->size)) {
        run->is_zeroed = false;
        runs_add(&zone->clean, run);
        unmap_clean_run(zone, run);
    } else {
        discard(zone, run);
    }
}

void free_pages_unmap(char *start, size_t size)
{
    address_set_remove(&own_mappings, start, size);
    if (!os_unmap(start, size))
        os_discard(start, size); /* Out of mappings: lose the range, not the memory. */
}

/* Unlists `size` bytes of a run, or all of it if the rest would not be worth keeping. */
static struct span *detach(struct run_pool *pool, struct span *run, size_t size)
{
    size = align_up(size, os_page_size());
    bool is_worth_it = run->size >= size + max_size(size / 8, LEAST_REMAINDER);
    struct span *part = is_worth_it ? runs_spare_record() : NULL;
    if (!part) {
        runs_remove(pool, run);
        return run;
    }
    part->size = size;
    part->start = runs_cut(pool, run, size);
    return part;
}

size_t free_pages_evict(size_t keep)
{
    /* Other threads may add to the cache while the lock is dropped.  They do their own evicting. */
    size_t evicted = 0, excess = cached_bytes() - min_size(cached_bytes(), keep);
    if (keep > 0)
        free_pages_stock_record();
    while (evicted < excess && cached_bytes() > keep) {
        struct span *run = CONTAINER_OF(ring_oldest(&ages), struct span, age);
        struct zone *zone = run->kind == SPAN_DIRTY ? &region_zone : &mapping_zone;
        run = detach(&zone->dirty, run, cached_bytes() - keep);
        evicted += run->size;
        counters_note_return(run->size - runs_take_absent(&zone->dirty, run->size));
        free_pages_return(zone, run);
    }
    return evicted;
}

/* Unlocks. */
static bool unmap_largest(struct zone *zone, size_t least)
{
    struct span *run = runs_largest(&zone->clean);
    return run && run->size >= least && unmap_clean_run(zone, run);
}

void free_pages_unmap_spare_mappings(void)
{
    while (free_pages_may_split(&mapping_zone, 0) && unmap_largest(&mapping_zone, 0))
        ;
}

void free_pages_unmap_all(void)
{
    free_pages_evict(0);
    while (unmap_largest(&region_zone, REGION_MIN / 4) ||
           unmap_largest(&mapping_zone, REGION_MIN / 4))
        ;
}
