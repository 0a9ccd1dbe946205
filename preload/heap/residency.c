#include "heap/residency.h"

#include "base/os.h"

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

/* A run goes in one call, even if some pages inside it are absent already. */
page_set residency_discard(const struct span *span, page_set empty, page_set absent)
{
    page_set gone = 0;
    while (empty & ~absent) {
        struct page_run run = take_run(&empty);
        page_set resident = page_range(run.first, run.end) & ~absent;
        if (resident && os_discard(span->start + (size_t)run.first * BLOCK_UNIT,
                                   (size_t)(run.end - run.first) * BLOCK_UNIT))
            gone |= resident;
    }
    return gone;
}
