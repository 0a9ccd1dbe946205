/*
 * Keeps the process's empty pages within what decay.h allows.  They are of two kinds, which share
 * the allowance: free runs, which are given back here, and the idle pages inside blocks, which the
 * heap reports and purges.
 *
 * Any thread that is inside the gate may call these, and the counting ones with a lock held.
 */
#ifndef MCXT_PAGE_CACHE_H
#define MCXT_PAGE_CACHE_H

#include "pages/decay.h"

/* Before the first allocation.  See decay.h for the two. */
void page_cache_start(uint64_t time_limit, size_t floor);

/* Has the cache keep this much, however the program behaves. */
void page_cache_set_floor(size_t bytes);

/* MPI libraries ask for this with mallopt(), and then rely on no page ever being given up. */
bool page_cache_keeps_every_page(void);

/* Takes in what has been counted and the time that has passed, and gives back the runs over. */
void page_cache_update(void);

/* Gives back every free run.  True if there was one. */
bool page_cache_trim(void);

/* Counts a change in the idle pages. */
void page_cache_add_idle(ptrdiff_t bytes);

/* Counts pages that blocks in use are without, once purged, and those that they get back. */
void page_cache_note_purge(size_t bytes);
void page_cache_note_refault(size_t bytes);

size_t page_cache_idle_bytes(void);

/* These are as of the last update. */
size_t page_cache_idle_allowance(void);
bool page_cache_is_large(void);

/* About how much time alone will give back. */
size_t page_cache_waiting_bytes(void);

/* The rest are for the page heap, which holds its lock. */

void page_cache_note_fault(size_t bytes);

/* A block is being released, with this much of it purged. */
void page_cache_forget_purge(size_t bytes);

/* Every change to the page heap ends here. */
void page_cache_update_and_unlock(void);

#endif
