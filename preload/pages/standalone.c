/*
 *   | span | padding | the range's first unit | the rest, of at least one unit |
 *
 * The span lies in the mapping, and only the range's first unit is in the address map.  The page
 * heap looks up the units next to its own, so it never comes upon a span that is being unmapped.
 */
#include "pages/standalone.h"

#include "base/gate.h"
#include "pages/address_map.h"

struct span *standalone_acquire(size_t size, size_t alignment)
{
    size_t lead = max_size(alignment, BLOCK_UNIT), total;
    if (__builtin_add_overflow(lead, max_size(size, 2 * (size_t)BLOCK_UNIT), &total) ||
        total > PTRDIFF_MAX)
        return NULL;
    total = align_up(total, os_page_size());
    char *mapping = os_map(total);
    if (!mapping)
        return NULL;

    struct span *span = (struct span *)mapping;
    span->kind = SPAN_STANDALONE;
    span->start = (char *)align_up((uintptr_t)mapping + BLOCK_UNIT, lead);
    span->size = (size_t)(mapping + total - span->start);
    if (!address_map_cover(span->start, BLOCK_UNIT)) {
        os_unmap_unseen(mapping, total);
        return NULL;
    }
    address_map_set(span->start, BLOCK_UNIT, span);
    return span;
}

/* A hook on munmap() that frees what it allocated would otherwise be run without end. */
void standalone_release(struct span *span)
{
    size_t total = (size_t)(span_end(span) - (char *)span);
    address_map_set(span->start, BLOCK_UNIT, NULL);
    if (gate_is_inside())
        os_unmap_unseen(span, total);
    else
        os_unmap(span, total);
}
