/*
 * Which of a block's pages are resident, as far as the shim can tell without asking.  A page counts
 * from when a chunk is cut from it until it is purged.  Changes need the shard's lock.
 */
#ifndef MCXT_RESIDENCY_H
#define MCXT_RESIDENCY_H

#include "heap/block.h"
#include "pages/ledger_counters.h"
#include "pages/ledger_entries.h"
#include "pages/page_cache.h"

_Static_assert(SPAN_PAGE_WORDS == 2, "a set of pages is one 128-bit number");

__extension__ typedef unsigned __int128 page_set;

/* Pages `first` to `end` - 1.  There must be at least one. */
MCXT_FAST page_set page_range(size_t first, size_t end)
{
    return ~(page_set)0 >> (128 - (end - first)) << first;
}

/* The pages that bytes `start` to `end` - 1 lie in. */
MCXT_FAST page_set pages_of_bytes(size_t start, size_t end)
{
    return page_range(start / BLOCK_UNIT, (end - 1) / BLOCK_UNIT + 1);
}

static inline size_t page_set_bytes(page_set pages)
{
    return (size_t)(count_bits((uint64_t)pages) + count_bits((uint64_t)(pages >> 64))) * BLOCK_UNIT;
}

MCXT_FAST page_set residency_absent(const struct span *span)
{
    return (page_set)span->absent[1] << 64 | span->absent[0];
}

static inline void residency_set_absent(struct span *span, page_set pages)
{
    span->absent[0] = (uint64_t)pages;
    span->absent[1] = (uint64_t)(pages >> 64);
    SHARED_STORE(span->absent_count, (uint8_t)(page_set_bytes(pages) / BLOCK_UNIT));
}

static inline size_t residency_bytes(const struct span *span)
{
    return span->size - (size_t)SHARED_LOAD(span->absent_count) * BLOCK_UNIT;
}

/* Counts pages as written.  Returns how many bytes that makes resident. */
MCXT_FAST size_t residency_touch(struct span *span, page_set pages)
{
    page_set absent = residency_absent(span);
    if (!(absent & pages))
        return 0;
    size_t before = residency_bytes(span);
    residency_set_absent(span, absent & ~pages);
    size_t grown = residency_bytes(span) - before;
    if (span->was_purged)
        page_cache_note_refault(grown);
    counters_note_fault(grown);
    return grown;
}

/* The pages that a chunk with a header may have had written, with the holes at either end of it. */
static inline page_set residency_pages_around(const struct span *span, const char *chunk,
                                              size_t size, size_t alignment)
{
    size_t offset = (size_t)(chunk - span->start);
    size_t margin = max_size(alignment, CACHE_LINE) + 2 * (size_t)CHUNK_MIN;
    return pages_of_bytes(offset - min_size(offset, margin),
                          min_size(offset + size + margin, span->size));
}

/* The empty pages that could be given back, in whole pages of the kernel's. */
page_set residency_find_empty(const struct span *span);

/* The bytes in those of them that are resident. */
size_t residency_empty_bytes(const struct span *span);

/* Gives back those of them that are not `absent` yet, and returns them.  Needs no lock. */
page_set residency_discard(const struct span *span, page_set empty, page_set absent,
                           unsigned *calls);
void residency_note_purge(struct span *span, page_set gone);

/* Zeroes a new chunk, except on the pages that were absent before it was cut.  Needs no lock. */
void residency_clear_chunk(char *chunk, size_t size, const struct span *span, page_set was_absent);

/* For a free, which leaves the rest of the block's entry in the ledger as it was. */
static inline void residency_publish_live(const struct span *span)
{
    if (span->entry)
        SHARED_STORE(entry_of(span->entry)->live, span_block(span)->live);
}

/* Brings all of that entry up to date. */
static inline void residency_publish(const struct span *span)
{
    if (span->entry) {
        residency_publish_live(span);
        SHARED_STORE(entry_of(span->entry)->empty, span->idle_bytes);
        SHARED_STORE(entry_of(span->entry)->resident, (uint32_t)residency_bytes(span));
    }
}

#endif
