#include "modes/report/tally.h"

#include "foreign/jemalloc.h"
#include "heap/residency.h"
#include "modes/watch/samples.h"
#include "pages/ledger.h"
#include "pages/page_heap.h"

/* A row needs a site's record or a sample, and a site is rarely in more than a few arenas. */
void tally_open(struct tally *tally, struct kernel_figures kernel)
{
    size_t room = 1024 + (ledger ? ledger_used() / sizeof(struct ledger_site) * 2 : 0);
    *tally = (struct tally){.rows = os_map(room * sizeof *tally->rows),
                            .page_map = kernel_open_page_map(kernel)};
    tally->room = tally->rows ? room : 0;
    tally->has_overflowed = !ledger || SHARED_LOAD(ledger->flags) & LEDGER_INCOMPLETE;
}

void tally_close(struct tally *tally)
{
    if (tally->rows)
        os_unmap(tally->rows, tally->room * sizeof *tally->rows);
    kernel_close_page_map(tally->page_map);
}

/* Open addressing.  Sites have small numbers, so that the rows in use lie on few pages. */
static void add(struct tally *tally, struct tally_row more)
{
    if (tally->count + 1 >= tally->room) {
        tally->has_overflowed = true;
        return;
    }
    struct tally_row *row = &tally->rows[(size_t)more.site * 2 % tally->room];
    while (row->chunks &&
           (row->site != more.site || row->arena != more.arena || row->type != more.type))
        row = row + 1 == tally->rows + tally->room ? tally->rows : row + 1;
    tally->count += row->chunks == 0;
    more.samples += row->samples;
    more.live_bytes += row->live_bytes;
    more.requested_bytes += row->requested_bytes;
    more.pinned_bytes += row->pinned_bytes;
    more.gap_bytes += row->gap_bytes;
    more.chunks += row->chunks;
    *row = more;
}

static struct block_usage measure_block(const struct tally *tally, const struct span *span)
{
    size_t live = span_block(span)->live;
    size_t resident = kernel_resident_bytes(tally->page_map, (uintptr_t)span->start, span->size,
                                            residency_bytes(span));
    size_t unused = resident - min_size(resident, live);
    size_t empty = live ? min_size(residency_empty_bytes(span), unused) : unused;
    return (struct block_usage){live, resident, unused, empty};
}

struct block_usage tally_block(struct tally *tally, const struct span *span, uint32_t arena,
                               enum policy type)
{
    struct block_usage usage = measure_block(tally, span);
    for (uintptr_t point = point_after(span->start); ledger && point < point_after(span_end(span));
         point++) {
        struct sample sample = sample_at(point);
        if (sample.space == 0)
            continue;
        uint64_t bytes = max_size(sample.space, POINT_STRIDE);
        size_t live = max_size(usage.live, sample.space);
        add(tally, (struct tally_row){
                       .site = sample.site,
                       .arena = arena,
                       .type = type,
                       .samples = sample.space < POINT_STRIDE,
                       .live_bytes = bytes,
                       .requested_bytes = bytes * (sample.space - sample.slack) / sample.space,
                       .pinned_bytes = bytes * usage.unused / live,
                       .gap_bytes = bytes * (usage.unused - usage.empty) / live,
                       .chunks = bytes * TALLY_CHUNK / sample.space,
                   });
    }
    return usage;
}

static bool is_in_heap(uintptr_t address)
{
    const void *pointer = (const void *)address;
    return address_map_get(pointer) || pages_is_in_mapping(pointer) || jemalloc_owns(pointer);
}

/* An entry that another process has written over may have a range that takes hours to measure. */
static size_t resident_in_entry(const struct tally *tally, uintptr_t start, size_t size,
                                size_t otherwise)
{
    return is_in_heap(start) && is_in_heap(start + size - 1)
               ? kernel_resident_bytes(tally->page_map, start, size, otherwise)
               : otherwise;
}

/* Other threads may still be running, so each field is read once. */
size_t tally_the_rest(struct tally *tally,
                      void (*absent)(void *argument, uint32_t arena, size_t bytes), void *argument)
{
    size_t jemalloc_bytes = 0;
    const struct ledger_spans *record = NULL;
    while (ledger && (record = ledger_next(record, LEDGER_SPANS, sizeof *record))) {
        for (const struct ledger_span *entry = record->spans;
             entry < record->spans + LEDGER_SPANS_EACH; entry++) {
            uint64_t start = SHARED_LOAD(entry->start), size = SHARED_LOAD(entry->size);
            unsigned kind = SHARED_LOAD(entry->kind), arena = SHARED_LOAD(entry->arena);
            if (start && kind == LEDGER_JEMALLOC)
                jemalloc_bytes += resident_in_entry(tally, start, size, 0);
            if (!start || kind != LEDGER_LARGE)
                continue;
            absent(argument, arena, size - resident_in_entry(tally, start, size, size));
            add(tally, (struct tally_row){.site = SHARED_LOAD(entry->site),
                                          .arena = arena,
                                          .type = SHARED_LOAD(entry->type),
                                          .live_bytes = size,
                                          .requested_bytes = SHARED_LOAD(entry->requested),
                                          .chunks = TALLY_CHUNK});
        }
    }
    return ledger && tally->page_map.descriptor >= 0 ? jemalloc_bytes : jemalloc_usage().held_bytes;
}
