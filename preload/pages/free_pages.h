/*
 * The page heap's stock: free runs, resident or not, and their way back to the kernel.
 *
 * Private to pages/.  The caller holds the lock.  No system call is made under it, so the functions
 * marked "unlocks" drop it for a while, and keep the range that they work on out of every pool.
 */
#ifndef MCXT_FREE_PAGES_H
#define MCXT_FREE_PAGES_H

#include "pages/runs.h"

/* See page_heap.h for the two. */
struct zone {
    struct run_pool dirty, clean;
    size_t used_bytes, used_count;
};

extern struct zone region_zone, mapping_zone;

void free_pages_lock(void);
void free_pages_unlock(void);

static inline size_t cached_bytes(void)
{
    return region_zone.dirty.bytes + mapping_zone.dirty.bytes;
}

/*
 * Whether a range of this size may be unmapped or moved.  That splits the kernel's mapping around
 * it, and a process may only have 65,530.
 */
bool free_pages_may_split(const struct zone *zone, size_t size);

/* Makes sure of a spare record, so that a run can be split.  False without memory.  Unlocks. */
bool free_pages_stock_record(void);

/* Maps a clean run that has room for the request, and perhaps for more.  Unlocks. */
bool free_pages_grow(struct zone *zone, size_t size, size_t alignment);

/*
 * Adds a promoted piece to the regions' dirty runs, as it will be resident at one touch.  Unlocks.
 */
bool free_pages_promote_piece(void);

/* Takes over an unlisted span, and gives its pages back.  Unlocks. */
void free_pages_return(struct zone *zone, struct span *run);

/* Gives back the oldest cached pages until `keep` bytes are left.  Returns how many.  Unlocks. */
size_t free_pages_evict(size_t keep);

/* Gives up the clean runs of the zone of mappings, if it has few chunks.  Unlocks. */
void free_pages_unmap_spare_mappings(void);

/* Gives up all address space that is not in use.  Unlocks. */
void free_pages_unmap_all(void);

/* Unmaps a range of `own_mappings`.  The caller does not hold the lock. */
void free_pages_unmap(char *start, size_t size);

#endif
