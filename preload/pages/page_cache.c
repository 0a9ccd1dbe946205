#include "pages/page_cache.h"

#include "pages/free_pages.h"
#include "pages/huge_pages.h"
#include "pages/ledger_counters.h"

/* The allowance is published in steps of this, so that its cache line is seldom written. */
#define PUBLISHED_STEP (16 * KIB)

static struct decay decay = {.time_limit = DECAY_ADAPTS};
static size_t faulted_bytes; /* since the last update */

/* What the heap counts without the lock.  The last two only grow. */
static struct {
    _Alignas(CACHE_LINE) _Atomic ptrdiff_t idle;
    _Atomic size_t purged, refaulted;
} counted;

static size_t refaults_seen, purges_forgotten;

static struct {
    _Alignas(CACHE_LINE) _Atomic size_t idle_allowance;
    _Atomic ptrdiff_t runs_over; /* the cached runs, less what may stay for ever */
    _Atomic bool is_large;
} published;

#define PUBLISH(copy, value)                                                                       \
    if (atomic_load_explicit(&(copy), memory_order_relaxed) != (value))                            \
    atomic_store_explicit(&(copy), value, memory_order_relaxed)

static void observe(void)
{
    /* In this order, so that no refault is seen without its purge. */
    size_t refaulted = counted.refaulted;
    size_t absent = counted.purged - purges_forgotten - refaulted;
    size_t idle = page_cache_idle_bytes(), held = region_zone.used_bytes + mapping_zone.used_bytes;
    struct decay_sample sample = {
        .used = held - min_size(held, absent + idle),
        .kept = cached_bytes() + idle,
        .faulted = faulted_bytes + refaulted - refaults_seen,
    };
    faulted_bytes = 0;
    refaults_seen = refaulted;
    decay_observe(&decay, sample, os_milliseconds());
}

static size_t allowance(void)
{
    return decay_allowance(&decay) + huge_pages_allowance(decay.ceiling - decay.used < HUGE_PIECE);
}

/* Either kind may have half, and what the other leaves unused. */
static size_t share_of(size_t total, size_t other_kind)
{
    return total - min_size(other_kind, total / 2);
}

static void publish_and_unlock(void)
{
    size_t lasting = decay.time_limit == DECAY_NEVER
                         ? PTRDIFF_MAX
                         : min_size(decay.floor + huge_pages_allowance(false), PTRDIFF_MAX);
    ptrdiff_t runs_over = (ptrdiff_t)align_up(cached_bytes(), PUBLISHED_STEP) - (ptrdiff_t)lasting;
    size_t idle_allowance = align_down(share_of(allowance(), cached_bytes()), PUBLISHED_STEP);
    PUBLISH(published.idle_allowance, idle_allowance);
    PUBLISH(published.runs_over, runs_over);
    bool is_large = page_cache_waiting_bytes() > 4 * DECAY_BASE;
    PUBLISH(published.is_large, is_large);
    if (ledger) {
        SHARED_STORE(ledger->cached_bytes, cached_bytes());
        counters_note_time();
    }
    free_pages_unlock();
}

/* It goes further than it must, so that pages go back in batches. */
void page_cache_update_and_unlock(void)
{
    observe();
    size_t room = share_of(allowance(), page_cache_idle_bytes());
    if (cached_bytes() > room)
        free_pages_evict(room - min_size(room, DECAY_BASE) / 2);
    free_pages_unmap_spare_mappings();
    publish_and_unlock();
}

void page_cache_update(void)
{
    free_pages_lock();
    page_cache_update_and_unlock();
}

bool page_cache_trim(void)
{
    free_pages_lock();
    bool trimmed = free_pages_evict(0) > 0;
    publish_and_unlock();
    return trimmed;
}

void page_cache_start(uint64_t time_limit, size_t floor)
{
    decay.floor = floor;
    decay.time_limit = time_limit;
}

void page_cache_set_floor(size_t bytes)
{
    free_pages_lock();
    SHARED_STORE(decay.floor, bytes);
    page_cache_update_and_unlock();
}

bool page_cache_keeps_every_page(void)
{
    return SHARED_LOAD(decay.floor) == PTRDIFF_MAX;
}

void page_cache_note_fault(size_t bytes)
{
    faulted_bytes += bytes;
}

void page_cache_forget_purge(size_t bytes)
{
    purges_forgotten += bytes;
}

void page_cache_add_idle(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&counted.idle, bytes, memory_order_relaxed);
}

void page_cache_note_purge(size_t bytes)
{
    counted.purged += bytes;
}

void page_cache_note_refault(size_t bytes)
{
    counted.refaulted += bytes;
}

size_t page_cache_idle_bytes(void)
{
    return (size_t)atomic_load_explicit(&counted.idle, memory_order_relaxed);
}

size_t page_cache_idle_allowance(void)
{
    return atomic_load_explicit(&published.idle_allowance, memory_order_relaxed);
}

bool page_cache_is_large(void)
{
    return atomic_load_explicit(&published.is_large, memory_order_relaxed);
}

size_t page_cache_waiting_bytes(void)
{
    ptrdiff_t bytes = atomic_load_explicit(&published.runs_over, memory_order_relaxed) +
                      (ptrdiff_t)page_cache_idle_bytes();
    return bytes > (ptrdiff_t)PUBLISHED_STEP ? (size_t)bytes : 0;
}
