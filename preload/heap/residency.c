#include "heap/residency.h"

#include "base/os.h"
#include "slab_packed.h"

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

static bool is_slab(const struct span *span)
{
    return word_method(span->word) == METHOD_SLAB;
}

static void withhold_absent(struct span *span, bool withhold)
{
    for (page_set absent = residency_absent(span); absent;) {
        struct page_run run = take_run(&absent);
        slab_withhold(span_slab_block(span), run.first * BLOCK_UNIT, run.end * BLOCK_UNIT,
                      withhold);
    }
}

size_t residency_use_all(struct span *span)
{
    if (span_slab_block(span)->withheld)
        withhold_absent(span, false);
    return residency_touch(span, 0, span->size);
}

void residency_use_resident(struct span *span)
{
    withhold_absent(span, true);
}

static void add_hole(uint32_t start, uint32_t end, void *argument)
{
    page_set *pages = argument;
    size_t first = align_up(start, BLOCK_UNIT) / BLOCK_UNIT, last = end / BLOCK_UNIT;
    if (first < last)
        *pages |= page_range(first, last);
}

/* Gives back the kernel's pages within units `first` to `end` - 1.  Returns the units gone. */
static page_set discard_units(const struct span *span, size_t first, size_t end)
{
    uintptr_t base = (uintptr_t)span->start;
    uintptr_t low = align_up(base + first * BLOCK_UNIT, os_page_size());
    uintptr_t high = align_down(base + end * BLOCK_UNIT, os_page_size());
    if (low >= high || !os_discard((void *)low, high - low))
        return 0;
    return page_range((low - base) / BLOCK_UNIT, (high - base) / BLOCK_UNIT);
}

size_t residency_discard_holes(struct span *span)
{
    struct block *block = span_block(span);
    page_set holes = 0;
    if (is_slab(span) && span_slab_block(span)->withheld && !block_is_current(block)) {
        withhold_absent(span, false);
        block_file(block);
    }
    context_methods(block->context)->visit_holes(block, add_hole, &holes);

    page_set absent = residency_absent(span), gone = 0;
    for (page_set left = holes; left & ~absent;) {
        struct page_run run = take_run(&left);
        if (page_range(run.first, run.end) & ~absent)
            gone |= discard_units(span, run.first, run.end);
    }
    if (!is_slab(span) || !block_is_current(block))
        residency_set_absent(span, absent | gone);
    return gone ? page_set_bytes(gone & ~absent) : 0;
}
