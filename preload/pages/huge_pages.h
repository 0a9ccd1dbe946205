/*
 * Transparent huge pages, for those who ask with MCXT_HUGE_PAGES.
 *
 * Once the heap is large, it grows by whole pieces of the size of a huge page, which are promoted.
 * A piece is demoted before any of it is given back.  Every discard goes through here for that.
 */
#ifndef MCXT_HUGE_PAGES_H
#define MCXT_HUGE_PAGES_H

#include "compiler.h"

#define HUGE_PIECE (2 * MIB)

/* Before the first allocation. */
void huge_pages_turn_on(void);

/* Whether a heap with this much in its regions is to grow by promoted pieces. */
bool huge_pages_are_wanted(size_t used_bytes);

/* The rest make system calls. */

void huge_pages_promote(char *piece);

/* For a new mapping, which is for large chunks. */
void huge_pages_offer(char *start, size_t size);

/* Before a range is unmapped. */
void huge_pages_demote(char *start, size_t size);

/* The same as os_discard(). */
bool huge_pages_discard(char *start, size_t size);

/* What the page cache may keep besides its allowance, rather than break up huge pages. */
size_t huge_pages_allowance(bool is_growing);

#endif
