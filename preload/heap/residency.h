/*
 * Which of a block's pages are resident, as far as the shim can tell without asking.
 *
 * A page is counted from when a chunk is cut from it until a sweep gives it back.  A slab's
 * fast path keeps no such account, so all of a slab block counts once it has been current.
 */
#ifndef MCXT_RESIDENCY_H
#define MCXT_RESIDENCY_H

#include "pages/span.h"

_Static_assert(SPAN_PAGE_WORDS == 2, "a set of pages is one 128-bit number");

__extension__ typedef unsigned __int128 page_set;

/* Pages `first` to `end` - 1.  There must be at least one. */
MCXT_FAST page_set page_range(size_t first, size_t end)
{
    return ~(page_set)0 >> (128 - (end - first)) << first;
}

static inline size_t page_set_bytes(page_set pages)
{
    return (size_t)(count_bits((uint64_t)pages) + count_bits((uint64_t)(pages >> 64))) * BLOCK_UNIT;
}

MCXT_FAST page_set residency_absent(const struct span *span)
{
    return (page_set)SHARED_LOAD(span->discarded[1]) << 64 | SHARED_LOAD(span->discarded[0]);
}

MCXT_FAST void residency_set_absent(struct span *span, page_set pages)
{
    SHARED_STORE(span->discarded[0], (uint64_t)pages);
    SHARED_STORE(span->discarded[1], (uint64_t)(pages >> 64));
    SHARED_STORE(span->absent_pages, (uint8_t)(page_set_bytes(pages) / BLOCK_UNIT));
}

static inline size_t residency_bytes(const struct span *span)
{
    return span->size - (size_t)SHARED_LOAD(span->absent_pages) * BLOCK_UNIT;
}

static inline void residency_start_untouched(struct span *span)
{
    residency_set_absent(span, page_range(0, span->size / BLOCK_UNIT));
}

/* Counts the bytes from `start` to `end` as written.  Returns how much that makes resident. */
MCXT_FAST size_t residency_touch(struct span *span, size_t start, size_t end)
{
    page_set absent = residency_absent(span);
    if (!absent)
        return 0;
    page_set touched = absent & page_range(start / BLOCK_UNIT, (end - 1) / BLOCK_UNIT + 1);
    if (!touched)
        return 0;
    size_t before = residency_bytes(span);
    residency_set_absent(span, absent & ~touched);
    return residency_bytes(span) - before;
}

/* The rest need the right to write the block, and its heap's lock. */

/* Gives back the block's empty pages.  Returns the bytes of those that were resident. */
size_t residency_discard_holes(struct span *span);

/*
 * For a slab block that has become current: whether it hands out the chunks on its absent pages
 * too.  The first returns how much that makes resident.
 */
size_t residency_use_all(struct span *span);
void residency_use_resident(struct span *span);

#endif
