#include "heap/residency.h"

#include "base/os.h"
#include "heap/clear.h"
#include "pages/huge_pages.h"

struct page_run {
    unsigned first, end;
};

static unsigned lowest_page(page_set pages)
{
    return (uint64_t)pages ? lowest_bit((uint64_t)pages) : 64 + lowest_bit((uint64_t)(pages >> 64));
}

/* Takes the lowest run of consecutive pages out of a set that is not empty. */
static struct page_run take_run(page_set *pages)
{
    unsigned first = lowest_page(*pages);
    page_set beyond = ~*pages & page_range(first, 128);
    unsigned end = beyond ? lowest_page(beyond) : 128;
    *pages &= ~page_range(first, end);
    return (struct page_run){first, end};
}

static void add_hole(uint32_t start, uint32_t end, void *argument)
{
    page_set *pages = argument;
    size_t first = align_up(start, BLOCK_UNIT) / BLOCK_UNIT, last = end / BLOCK_UNIT;
    if (first < last)
        *pages |= page_range(first, last);
}

static page_set within_kernel_pages(const struct span *span, page_set pages)
{
    uintptr_t base = (uintptr_t)span->start;
    page_set whole = 0;
    while (pages) {
        struct page_run run = take_run(&pages);
        uintptr_t low = align_up(base + (size_t)run.first * BLOCK_UNIT, os_page_size());
        uintptr_t high = align_down(base + (size_t)run.end * BLOCK_UNIT, os_page_size());
        if (low < high)
            whole |= pages_of_bytes(low - base, high - base);
    }
    return whole;
}

page_set residency_find_empty(const struct span *span)
{
    struct block *block = span_block(span);
    page_set empty = 0;
    context_methods(block->context)->visit_holes(block, add_hole, &empty);
    return empty && os_page_size() > BLOCK_UNIT ? within_kernel_pages(span, empty) : empty;
}

size_t residency_empty_bytes(const struct span *span)
{
    return page_set_bytes(residency_find_empty(span) & ~residency_absent(span));
}

/* A run goes in one call, even if some pages inside it are absent already. */
page_set residency_discard(const struct span *span, page_set empty, page_set absent,
                           unsigned *calls)
{
    page_set gone = 0;
    while (empty & ~absent) {
        struct page_run run = take_run(&empty);
        page_set resident = page_range(run.first, run.end) & ~absent;
        *calls += resident != 0;
        if (resident && huge_pages_discard(span->start + (size_t)run.first * BLOCK_UNIT,
                                           (size_t)(run.end - run.first) * BLOCK_UNIT))
            gone |= resident;
    }
    return gone;
}

/* Once a block has been purged, the page cache counts all of its absent pages. */
void residency_note_purge(struct span *span, page_set gone)
{
    page_set absent = residency_absent(span) | gone;
    page_cache_note_purge(page_set_bytes(span->was_purged ? gone : absent));
    counters_note_return(page_set_bytes(gone));
    span->was_purged = true;
    residency_set_absent(span, absent);
    residency_publish(span);
}

void residency_clear_chunk(char *chunk, size_t size, const struct span *span, page_set was_absent)
{
    /* The context has written up to the chunk's ends, and perhaps just inside them. */
    size_t start = (size_t)(chunk - span->start), end = start + size,
           margin = 2 * (size_t)CHUNK_MIN;
    page_set zero = 0;
    if (size > 2 * margin)
        add_hole((uint32_t)(start + margin), (uint32_t)(end - margin), &zero);
    for (zero &= was_absent; zero;) {
        struct page_run run = take_run(&zero);
        clear_used(span->start + start, (size_t)run.first * BLOCK_UNIT - start);
        start = (size_t)run.end * BLOCK_UNIT;
    }
    clear_used(span->start + start, end - start);
}
