/*
 * The page heap: where blocks and large chunks come from, and how pages go back.
 *
 * It has two zones.  Spans under PAGES_MAPPING_MIN are cut from regions, which are all in the
 * address map and get no huge pages by chance.  Larger ones are in the zone of mappings, where
 * mremap can grow them and the system may give them huge pages.  While there are few of those, each
 * is mapped and unmapped as it comes.  Released pages of both wait in page_cache.h.
 *
 * Any thread that is inside the gate may call any function, but not with a lock held, since
 * most may make system calls.  Sizes are multiples of BLOCK_UNIT.
 */
#ifndef MCXT_PAGE_HEAP_H
#define MCXT_PAGE_HEAP_H

#include "pages/span.h"

#define PAGES_MAPPING_MIN (1 * MIB)

/* The largest alignment that is asked of the page heap. */
#define PAGES_ALIGNMENT_MAX (2 * MIB)

/*
 * A zeroed span with its range filled in, followed by `state_size` bytes for the caller; or
 * NULL.  The first `*dirty` bytes of the range may hold old data, and the rest are zero.
 */
struct span *pages_acquire(size_t size, size_t alignment, size_t state_size, size_t *dirty);

/* `resident` is false if most of the span was given back already. */
void pages_release(struct span *span, bool resident);

/* Resizes without copying, perhaps to a new start.  If false, the span is as it was. */
bool pages_resize(struct span *span, size_t size);

/*
 * Only the first page of a mapping is in the address map.  These two tell the bad pointers that the
 * map misses, on which another allocator would crash without a word.  They need no gate.
 */
bool pages_is_in_mapping(const void *address);

/* Whether it is the chunk of a mapping released lately, which nobody has been given since. */
bool pages_was_released(const void *address);

/* Roughly the bytes in use, in regions. */
size_t pages_heap_size(void);

/* Gives up all address space that is not in use. */
void pages_unmap_unused(void);

struct page_usage {
    size_t cut_bytes; /* in use, in regions */
    size_t mapping_bytes;
    size_t mapping_count;
    size_t cached_bytes;
    size_t peak_cut_bytes, peak_mapping_bytes, peak_mapping_count;
};

struct page_usage pages_usage(void);

#endif
