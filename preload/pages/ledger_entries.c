#include "pages/ledger_entries.h"

/* jemalloc is kept to about 512 runs of pages, and these join up as those do. */
#define MAX_JEMALLOC_RANGES 2048

/* The unused entries, listed through `size`. */
static uint32_t first_unused;

static uint32_t jemalloc_ranges[MAX_JEMALLOC_RANGES];
static size_t jemalloc_range_count;

static uint32_t handle_of(const struct ledger_span *entry)
{
    return (uint32_t)((const uint64_t *)entry - (uint64_t *)ledger);
}

static void list_as_unused(struct ledger_span *entry)
{
    SHARED_STORE(entry->size, first_unused);
    first_unused = handle_of(entry);
}

static void add_entries(void)
{
    struct ledger_spans *record = ledger_begin(LEDGER_SPANS, sizeof *record);
    if (!record)
        return;
    for (size_t i = LEDGER_SPANS_EACH; i-- > 0;)
        list_as_unused(&record->spans[i]);
    ledger_commit();
}

/* 0 if there is no room. */
static uint32_t entry_open(struct ledger_span contents)
{
    lock_acquire(&ledger_lock);
    if (!first_unused)
        add_entries();
    uint32_t handle = first_unused;
    if (handle) {
        struct ledger_span *entry = entry_of(handle);
        uint64_t next = SHARED_LOAD(entry->size);
        bool is_inside = next <= (ledger_used() - sizeof *entry) / sizeof(uint64_t);
        first_unused = is_inside ? (uint32_t)next : 0;
        SHARED_STORE(entry->size, contents.size);
        SHARED_STORE(entry->requested, contents.requested);
        SHARED_STORE(entry->site, contents.site);
        SHARED_STORE(entry->arena, contents.arena);
        SHARED_STORE(entry->kind, contents.kind);
        SHARED_STORE(entry->type, contents.type);
        __atomic_store_n(&entry->start, contents.start, __ATOMIC_RELEASE);
    }
    lock_release(&ledger_lock);
    return handle;
}

static void entry_close(uint32_t handle)
{
    SHARED_STORE(entry_of(handle)->start, 0);
    lock_acquire(&ledger_lock);
    list_as_unused(entry_of(handle));
    lock_release(&ledger_lock);
}

void entry_publish(struct span *span, enum ledger_span_kind kind, uint32_t arena, unsigned type)
{
    if (ledger)
        span->entry = entry_open((struct ledger_span){.start = (uintptr_t)span->start,
                                                      .size = span->size,
                                                      .arena = (uint16_t)arena,
                                                      .kind = (uint8_t)kind,
                                                      .type = (uint8_t)type});
}

void entry_withdraw(struct span *span)
{
    if (span->entry)
        entry_close(span->entry);
    span->entry = 0;
}

static void open_range(uintptr_t start, uintptr_t end)
{
    if (!ledger || start >= end || jemalloc_range_count == MAX_JEMALLOC_RANGES)
        return;
    uint32_t handle = entry_open(
        (struct ledger_span){.start = start, .size = end - start, .kind = LEDGER_JEMALLOC});
    if (handle)
        jemalloc_ranges[jemalloc_range_count++] = handle;
}

/* Closes every range that touches the given one, and widens that to take them in. */
static void absorb_ranges(uintptr_t *start, uintptr_t *end)
{
    const uintptr_t given_start = *start, given_end = *end;
    for (size_t i = jemalloc_range_count; i-- > 0;) {
        const struct ledger_span *entry = entry_of(jemalloc_ranges[i]);
        if (entry->start > given_end || entry->start + entry->size < given_start)
            continue;
        *start = min_size(*start, entry->start);
        *end = max_size(*end, entry->start + entry->size);
        entry_close(jemalloc_ranges[i]);
        jemalloc_ranges[i] = jemalloc_ranges[--jemalloc_range_count];
    }
}

void entries_add_jemalloc(uintptr_t start, size_t size)
{
    uintptr_t end = start + size;
    absorb_ranges(&start, &end);
    open_range(start, end);
}

void entries_remove_jemalloc(uintptr_t start, size_t size)
{
    uintptr_t low = start, high = start + size;
    absorb_ranges(&low, &high);
    open_range(low, start);
    open_range(start + size, high);
}
