/*
 * From any address to the span that covers it, or NULL if the address is not the shim's.
 *
 * Two levels: a root in zeroed data, and a leaf for each gigabyte in use.  Only the touched parts
 * of either are resident.  There is no lock: an entry is written by whoever has its page.  It
 * cannot change while a chunk in that page is live, and the program itself orders a free after its
 * malloc, so relaxed accesses are enough.
 */
#ifndef MCXT_ADDRESS_MAP_H
#define MCXT_ADDRESS_MAP_H

#include "base/address_set.h"
#include "pages/span.h"

/* Linux hands out higher addresses only to those who ask for them. */
#define MAP_ADDRESS_BITS 48
#define MAP_LEAF_BITS 30
#define MAP_ROOT_SLOTS ((size_t)1 << (MAP_ADDRESS_BITS - MAP_LEAF_BITS))
#define MAP_LEAF_SLOTS (((size_t)1 << MAP_LEAF_BITS) / BLOCK_UNIT)

/*
 * All that a free needs in order to put a small chunk in the thread cache.  One cache line of these
 * covers 128 KiB, so on a large heap they stay in the processor's cache where the spans do not.
 */
struct page_tag {
    _Alignas(2) uint8_t size_class; /* 0 if a free must look at the span */
    uint8_t phase; /* a chunk's address plus this many PHASE_UNITs is a multiple of its size */
};

#define PHASE_UNIT 8

/*
 * For the inline paths, where GCC spends an instruction more on an atomic byte.  A live chunk's tag
 * can be spoiled, mended or lose its class meanwhile, and a mix of old and new only causes a miss.
 */
#ifdef __SANITIZE_THREAD__
#define TAG_LOAD SHARED_LOAD
#else
#define TAG_LOAD(field) (field)
#endif

struct map_leaf {
    struct page_tag tags[MAP_LEAF_SLOTS];
    struct span *spans[MAP_LEAF_SLOTS];
};

extern MCXT_HIDDEN struct map_leaf *address_map_root[MAP_ROOT_SLOTS];

MCXT_FAST struct map_leaf *address_map_leaf(const void *address)
{
    size_t slot = (uintptr_t)address >> MAP_LEAF_BITS;
    return likely(slot < MAP_ROOT_SLOTS) ? SHARED_LOAD(address_map_root[slot]) : NULL;
}

MCXT_FAST size_t address_map_index(const void *address)
{
    return (uintptr_t)address / BLOCK_UNIT % MAP_LEAF_SLOTS;
}

MCXT_FAST struct span *address_map_get(const void *address)
{
    struct map_leaf *leaf = address_map_leaf(address);
    return likely(leaf) ? SHARED_LOAD(leaf->spans[address_map_index(address)]) : NULL;
}

/* NULL if the address is far from any of the shim's. */
MCXT_FAST struct page_tag *address_map_tag(const void *address)
{
    struct map_leaf *leaf = address_map_leaf(address);
    return likely(leaf) ? &leaf->tags[address_map_index(address)] : NULL;
}

/* All of the zone of mappings, in use or not, of which the map has only some pages. */
extern struct address_set own_mappings;

/* Must succeed for a range before any of it is set.  May make system calls. */
bool address_map_cover(const char *start, size_t size);

/*
 * For a range that has to be covered wherever mremap() puts it: reserve a leaf beforehand, and
 * pass it in afterwards with the new start, or with NULL if the call failed.
 */
struct map_leaf *address_map_reserve(void);
void address_map_cover_with(struct map_leaf *reserved, const char *start);

void address_map_set(const char *start, size_t size, struct span *span);

/* Sets the range to NULL, and returns the pages of the map that this empties. */
void address_map_forget(const char *start, size_t size);

#endif
