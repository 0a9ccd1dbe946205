#include "pages/free_pages.h"

#include <string.h>

#include "base/lock.h"
#include "pages/address_map.h"
#include "pages/meta.h"

/* Modest steps: under mlockall() a region is resident at once, and under a ulimit it counts. */
#define REGION_MIN (1 * MIB)
#define REGION_MAX (8 * MIB)
#define REGION_GROWTH_DIVISOR 8

/* Unmapping frees page tables too.  Only runs this large, so that mappings stay few. */
#define UNMAP_MIN (2 * REGION_MAX)

struct span vacant_span;
struct address_set own_mappings;

static struct lock pages_lock;

static struct ring ages;
struct run_pool dirty_runs = {.kind = SPAN_DIRTY, .filler = &vacant_span, .ages = &ages};
struct run_pool clean_runs = {.kind = SPAN_CLEAN, .filler = &vacant_span};
struct run_pool loose_runs = {.kind = SPAN_LOOSE, .ages = &ages};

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

static bool map_region(struct span *run, size_t size)
{
    run->size = align_up(size, os_page_size());
    run->start = os_map_sparse(run->size);
    if (run->start && !address_map_cover(run->start, run->size)) {
        os_unmap(run->start, run->size);
        run->start = NULL;
    }
    return run->start != NULL;
}

static struct span *new_region(size_t least, size_t wanted)
{
    struct span *run = meta_alloc(sizeof *run);
    if (!run)
        return NULL;
    if (!map_region(run, max_size(wanted, least)) && !map_region(run, least)) {
        meta_free(run);
        return NULL;
    }
    address_map_set(run->start, run->size, &vacant_span);
    run->is_zeroed = true;
    return run;
}

bool free_pages_add_region(size_t size, size_t in_use)
{
    size_t wanted = min_size(max_size(in_use / REGION_GROWTH_DIVISOR, REGION_MIN), REGION_MAX);
    free_pages_unlock();
    struct span *run = new_region(size, wanted);
    free_pages_lock();
    if (run)
        runs_add(&clean_runs, run);
    return run != NULL;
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
static bool unmap_clean_run(struct span *run)
{
    struct range pages = whole_pages_of(run);
    struct span *before = run, *after = NULL;
    runs_remove(&clean_runs, run);
    free_pages_unlock();

    /* Forget first: once it is unmapped, another allocator may hand the range out. */
    address_map_forget(pages.start, pages.size);
    bool is_unmapped = os_unmap(pages.start, pages.size);
    if (is_unmapped) {
        before = new_piece(run, run->start, pages.start);
        after = new_piece(run, pages.start + pages.size, span_end(run));
        meta_free(run);
    } else {
        address_map_set(pages.start, pages.size, &vacant_span);
    }

    free_pages_lock();
    if (before)
        runs_add(&clean_runs, before);
    if (after)
        runs_add(&clean_runs, after);
    return is_unmapped;
}

/* Clears the ends by hand, or they would cost every run that they join its `is_zeroed`. */
static bool discard_and_clear(const struct span *run)
{
    struct range pages = whole_pages_of(run);
    char *tail = pages.start + pages.size;
    memset(run->start, 0, (size_t)(pages.start - run->start));
    memset(tail, 0, (size_t)(span_end(run) - tail));
    return pages.size == 0 || os_discard(pages.start, pages.size);
}

/* Gives back the page that `seam` lies inside, if the run has come to cover all of it.  Unlocks. */
static void discard_around(struct span *run, const char *seam)
{
    char *page = (char *)align_down((uintptr_t)seam, os_page_size());
    if (page == seam || page < run->start || page + os_page_size() > span_end(run))
        return;
    runs_remove(&clean_runs, run);
    free_pages_unlock();
    os_discard(page, os_page_size());
    free_pages_lock();
    runs_add(&clean_runs, run);
}

void free_pages_discard(struct span *run)
{
    const char *start = run->start, *end = span_end(run);
    free_pages_unlock();
    run->is_zeroed = discard_and_clear(run);
    free_pages_lock();
    runs_add(&clean_runs, run);
    discard_around(run, start);
    discard_around(run, end);
    if (run->size >= UNMAP_MIN)
        unmap_clean_run(run);
}

void free_pages_unmap(char *start, size_t size)
{
    address_set_remove(&own_mappings, start, size);
    if (!os_unmap(start, size))
        os_discard(start, size); /* Out of mappings: lose the range, not the memory. */
}

/* Unlocks. */
static void unmap_loose_run(struct span *run)
{
    free_pages_unlock();
    free_pages_unmap(run->start, run->size);
    meta_free(run);
    free_pages_lock();
}

/* Unlists `size` bytes of a run, or all of it if the rest would not be worth keeping. */
static struct span *detach(struct run_pool *pool, struct span *run, size_t size)
{
    size = align_up(size, os_page_size());
    struct span *part = run->size > 2 * size ? runs_spare_record() : NULL;
    if (!part) {
        runs_remove(pool, run);
        return run;
    }
    part->size = size;
    part->start = runs_cut(pool, run, size);
    return part;
}

/* So that a run can be split, if there is memory for that.  Unlocks. */
static void stock_record(void)
{
    if (!runs_lack_records())
        return;
    free_pages_unlock();
    struct span *record = meta_alloc(sizeof *record);
    free_pages_lock();
    if (record)
        runs_keep_record(record);
}

size_t free_pages_evict(size_t keep)
{
    /* Other threads may add to the cache while the lock is dropped.  They do their own evicting. */
    size_t evicted = 0, excess = cached_bytes() - min_size(cached_bytes(), keep);
    if (keep > 0)
        stock_record();
    while (evicted < excess && cached_bytes() > keep) {
        struct span *run = CONTAINER_OF(ring_oldest(&ages), struct span, age);
        bool is_loose = run->kind == SPAN_LOOSE;
        run = detach(is_loose ? &loose_runs : &dirty_runs, run, cached_bytes() - keep);
        evicted += run->size;
        if (is_loose)
            unmap_loose_run(run);
        else
            free_pages_discard(run);
    }
    return evicted;
}

void free_pages_unmap_all(void)
{
    free_pages_evict(0);
    for (;;) {
        struct span *run = runs_largest(&clean_runs);
        if (!run || run->size < REGION_MIN / 4 || !unmap_clean_run(run))
            return;
    }
}
