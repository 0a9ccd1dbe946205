/*
 * Finding the site of every allocation, which would be most of MCXT_CHECK's cost.
 *
 * A walk through the tree's table is a chain of cache misses, each waiting for the last.  But a
 * call from the same place at the same depth of stack nearly always has the same callers.  So the
 * nodes of the last such call are kept as a guess, fetched all at once, and only confirmed.
 */
#ifndef MCXT_SITE_CACHE_H
#define MCXT_SITE_CACHE_H

#include "site/site_tree.h"

/* The last node of the site at this frame; NULL if it is new and the tree is full. */
const struct site_node *site_cache_find(uintptr_t pc, uintptr_t sp, uintptr_t fp);

#endif
