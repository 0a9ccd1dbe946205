/*
 * The page heap: where blocks and large chunks come from, and how pages go back.
 *
 * Spans under PAGES_MAPPING_MIN are cut from shared regions, so that holes do not become
 * kernel mappings.  Larger ones are mappings of their own, which mremap can grow and which
 * get huge pages if the system hands those out.  Released pages wait in a bounded cache.
 *
 * Any thread that is inside the gate may call any function, but not with a lock held, since
 * most may make system calls.  Sizes are multiples of BLOCK_UNIT.
 */
#ifndef MCXT_PAGE_HEAP_H
#define MCXT_PAGE_HEAP_H

#include "pages/span.h"

#define PAGES_MAPPING_MIN (1 * MIB)

/*
 * A zeroed span with its range filled in, followed by `state_size` bytes for the caller; or
 * NULL.  The first `*dirty` bytes of the range may hold old data, and the rest are zero.
 */
struct span *pages_acquire(size_t size, size_t state_size, size_t *dirty);

/* `resident` is false if most of the span was given back already. */
void pages_release(struct span *span, bool resident);

/* Resizes without copying, perhaps to a new start.  If false, the span is as it was. */
bool pages_resize(struct span *span, size_t size);

/*
 * Only the first page of a mapping is in the address map.  These two tell the bad pointers that the
 * map misses, on which another allocator would crash without a word.  They need no gate.
 */
bool pages_is_in_mapping(const void *address);

/* Whether it is the start of a mapping released lately, which nobody has been given since. */
bool pages_was_released(const void *address);

/*
 * The empty pages inside blocks count against the cache too.  The heap reports their total as it
 * changes, and what it gives back and then needs again.
 */
void pages_add_idle(ptrdiff_t bytes);
void pages_note_purge(size_t bytes);
void pages_note_refault(size_t bytes);

/* That total, and what it may be at present. */
size_t pages_idle_bytes(void);
size_t pages_idle_allowance(void);

/* Roughly the bytes in use, other than in mappings of their own. */
size_t pages_heap_size(void);

/* Has the cache keep this much, however the program behaves. */
void pages_set_cache_floor(size_t bytes);
bool pages_have_floor(void);

/* Lets the cache shrink if its time has come. */
void pages_tick(uint64_t now);

/* Empties the cache.  True if there was anything in it. */
bool pages_trim(void);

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
