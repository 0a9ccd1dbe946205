/*
 * The page heap's stock: free runs, resident or not, and their way back to the kernel.
 *
 * Private to pages/.  The caller holds the lock.  No system call is made under it, so the functions
 * marked "unlocks" drop it for a while, and keep the range that they work on out of every pool.
 */
#ifndef MCXT_FREE_PAGES_H
#define MCXT_FREE_PAGES_H

#include "base/address_set.h"
#include "pages/runs.h"

extern struct run_pool dirty_runs, clean_runs, loose_runs;
extern struct span vacant_span;

/* The ranges that are, or are cached from, mappings of their own.  Needs no lock. */
extern struct address_set own_mappings;

void free_pages_lock(void);
void free_pages_unlock(void);

static inline size_t cached_bytes(void)
{
    return dirty_runs.bytes + loose_runs.bytes;
}

/* Adds a clean run of at least `size` bytes, and more in proportion to `in_use`.  Unlocks. */
bool free_pages_add_region(size_t size, size_t in_use);

/* Takes over an unlisted span that was cut from a region, and gives its pages back.  Unlocks. */
void free_pages_discard(struct span *run);

/* Gives back the oldest cached pages until `keep` bytes are left.  Returns how many.  Unlocks. */
size_t free_pages_evict(size_t keep);

/* Gives up all address space that is not in use.  Unlocks. */
void free_pages_unmap_all(void);

/* Unmaps a range of `own_mappings`.  The caller does not hold the lock. */
void free_pages_unmap(char *start, size_t size);

#endif
