/*
 * The page heap's stock: free runs, resident or not, and their way back to the kernel.
 *
 * Private to pages/.  The caller holds pages_lock, which the functions marked "unlocks" drop
 * for the length of a system call.
 */
#ifndef MCXT_FREE_PAGES_H
#define MCXT_FREE_PAGES_H

#include "pages/runs.h"

extern struct run_pool dirty_runs, clean_runs, loose_runs;
extern struct span vacant_span;

static inline size_t cached_bytes(void)
{
    return dirty_runs.bytes + loose_runs.bytes;
}

bool free_pages_cache_has(const char *address);

/* Adds a clean run of at least `size` bytes, and more in proportion to `in_use`. */
bool free_pages_add_region(size_t size, size_t in_use);

/* Takes over an unlisted span that was cut from a region, and gives its pages back.  Unlocks. */
void free_pages_discard(struct span *run);

/* The same for one that was a mapping of its own.  Unlocks. */
void free_pages_unmap(struct span *run);

/* Gives back the oldest cached pages until `keep` bytes are left.  Returns how many.  Unlocks. */
size_t free_pages_evict(size_t keep);

/* Gives up all address space that is not in use.  Unlocks. */
void free_pages_unmap_all(void);

#endif
