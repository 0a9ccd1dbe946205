/*
 * Finding the site of every allocation, which would be most of MCXT_CHECK's cost.
 *
 * The tree's own table is kept small, so a search probes it an unpredictable number of times.
 * This is a sparse, direct-mapped cache in front of it.  With every branch going the same way,
 * the processor overlaps the walk with the program's next instructions.
 */
#ifndef MCXT_SITE_CACHE_H
#define MCXT_SITE_CACHE_H

#include "site/site_tree.h"

/* The last node of the site at this frame; NULL if it is new and the tree is full. */
const struct site_node *site_cache_find(uintptr_t pc, uintptr_t sp, uintptr_t fp);

#endif
