/*
 * From any address to the span that covers it, or NULL if the address is not the shim's.
 *
 * Two levels: a root in zeroed data, and a leaf for each gigabyte in use.  Only the touched
 * parts of either are resident.  Readers take no lock; writers hold the page heap's.  An entry
 * cannot change while a chunk in its page is live, and the program itself orders a free after
 * its malloc, so relaxed accesses are enough.
 */
#ifndef MCXT_ADDRESS_MAP_H
#define MCXT_ADDRESS_MAP_H

#include "pages/span.h"

/* Linux hands out higher addresses only to those who ask for them. */
#define MAP_ADDRESS_BITS 48
#define MAP_LEAF_BITS 30
#define MAP_ROOT_SLOTS ((size_t)1 << (MAP_ADDRESS_BITS - MAP_LEAF_BITS))
#define MAP_LEAF_SLOTS (((size_t)1 << MAP_LEAF_BITS) / BLOCK_UNIT)

extern __attribute__((visibility("hidden"))) struct span **address_map_root[MAP_ROOT_SLOTS];

MCXT_FAST struct span *address_map_get(const void *address)
{
    size_t slot = (uintptr_t)address >> MAP_LEAF_BITS;
    if (unlikely(slot >= MAP_ROOT_SLOTS))
        return NULL;
    struct span **leaf = SHARED_LOAD(address_map_root[slot]);
    if (unlikely(!leaf))
        return NULL;
    return SHARED_LOAD(leaf[(uintptr_t)address / BLOCK_UNIT % MAP_LEAF_SLOTS]);
}

/* Must succeed for a range before any of it is set. */
bool address_map_cover(const char *start, size_t size);

/* Makes sure that covering one unit, wherever it is, cannot fail next time. */
bool address_map_prepare(void);

void address_map_set(const char *start, size_t size, struct span *span);

/* Sets the range to NULL, and returns the pages of the map that this empties. */
void address_map_forget(const char *start, size_t size);

#endif
