#include "pages/ledger_counters.h"

#include "base/os.h"

/* Readers ignore what follows the fields that they know. */
struct padded_counters {
    struct ledger_counters counters;
    uint64_t next_unused; /* its offset in the ledger, or 0 */
    char keeps_neighbours_off_the_line[CACHE_LINE - sizeof(uint64_t)];
};

struct ledger_counters *shared_counters;

static uint64_t first_unused;
static uint64_t started_ms;

/* The same as its cache's, which is out of reach while a slow path has that suspended. */
static THREAD_LOCAL struct ledger_counters *own_counters;

static struct ledger_counters *add_counters(void)
{
    static const struct padded_counters zeroed;
    return ledger_add(LEDGER_COUNTERS, &zeroed, sizeof zeroed, NULL);
}

/* Counts that the ledger has no room for are lost. */
void counters_start(void)
{
    static struct ledger_counters unread;
    struct ledger_counters *added = add_counters();
    shared_counters = added ? added : &unread;
    started_ms = os_milliseconds();
}

struct ledger_counters *counters_take(void)
{
    lock_acquire(&ledger_lock);
    struct padded_counters *unused = NULL;
    if (first_unused) {
        unused = (struct padded_counters *)((char *)ledger + first_unused);
        uint64_t next = SHARED_LOAD(unused->next_unused);
        first_unused = next <= ledger_used() - sizeof *unused ? align_down(next, sizeof next) : 0;
    }
    lock_release(&ledger_lock);
    own_counters = unused ? &unused->counters : add_counters();
    if (own_counters)
        __atomic_fetch_add(&ledger->threads, 1, __ATOMIC_RELAXED);
    return own_counters;
}

void counters_put_back(struct ledger_counters *counters)
{
    own_counters = NULL;
    __atomic_fetch_sub(&ledger->threads, 1, __ATOMIC_RELAXED);
    lock_acquire(&ledger_lock);
    SHARED_STORE(((struct padded_counters *)counters)->next_unused, first_unused);
    first_unused = (uint64_t)((char *)counters - (char *)ledger);
    lock_release(&ledger_lock);
}

void counters_add_cached(ptrdiff_t bytes)
{
    struct ledger_counters *own = own_counters;
    if (own)
        SHARED_STORE(own->thread_cache_bytes, own->thread_cache_bytes + (uint64_t)bytes);
    else
        __atomic_fetch_add(&shared_counters->thread_cache_bytes, (uint64_t)bytes, __ATOMIC_RELAXED);
}

/*
 * A fault counts as a refault while more has been returned than has come back.  Its address does
 * not matter: keeping any returned page could have saved it.  The rest of the faults are growth.
 */
void counters_add_faulted(size_t bytes)
{
    uint64_t before = SHARED_LOAD(ledger->refaulted_bytes), after;
    do {
        after = min_size(before + bytes, SHARED_LOAD(ledger->returned_bytes));
    } while (after > before &&
             !__atomic_compare_exchange_n(&ledger->refaulted_bytes, &before, after, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

void counters_note_time(void)
{
    SHARED_STORE(ledger->elapsed_ms, os_milliseconds() - started_ms);
}

void counters_after_fork(void)
{
    struct ledger_counters *each = NULL;
    while ((each = ledger_next(each, LEDGER_COUNTERS, sizeof *each)))
        *each = (struct ledger_counters){.record = each->record,
                                         .jemalloc_live_bytes = each->jemalloc_live_bytes,
                                         .thread_cache_bytes = each->thread_cache_bytes};
    ledger->returned_bytes = ledger->refaulted_bytes = ledger->elapsed_ms = 0;
    ledger->threads = own_counters != NULL;
    started_ms = os_milliseconds();
}
