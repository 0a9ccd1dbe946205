#include "pages/ledger_counters.h"

/* Readers ignore what follows the fields that they know. */
struct padded_counters {
    struct ledger_counters counters;
    uint64_t next_unused; /* its offset in the ledger, or 0 */
    char keeps_neighbours_off_the_line[CACHE_LINE - sizeof(uint64_t)];
};

struct ledger_counters *shared_counters;

static uint64_t first_unused;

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
    return unused ? &unused->counters : add_counters();
}

void counters_put_back(struct ledger_counters *counters)
{
    lock_acquire(&ledger_lock);
    SHARED_STORE(((struct padded_counters *)counters)->next_unused, first_unused);
    first_unused = (uint64_t)((char *)counters - (char *)ledger);
    lock_release(&ledger_lock);
}

void counters_after_fork(void)
{
    for (struct ledger_counters *each = NULL; (each = ledger_next(each, LEDGER_COUNTERS));)
        *each = (struct ledger_counters){.record = each->record,
                                         .jemalloc_live_bytes = each->jemalloc_live_bytes};
}
