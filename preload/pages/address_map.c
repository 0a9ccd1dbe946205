#include "pages/address_map.h"

#include "base/os.h"

#define LEAF_REACH ((size_t)1 << MAP_LEAF_BITS)
#define LEAF_BYTES (MAP_LEAF_SLOTS * sizeof(struct span *))

struct span **address_map_root[MAP_ROOT_SLOTS];

static struct span **spare_leaf;

bool address_map_prepare(void)
{
    if (!spare_leaf) {
        spare_leaf = os_map(LEAF_BYTES);
        if (spare_leaf)
            os_forbid_huge_pages(spare_leaf, LEAF_BYTES);
    }
    return spare_leaf != NULL;
}

bool address_map_cover(const char *start, size_t size)
{
    size_t last = ((uintptr_t)start + size - 1) >> MAP_LEAF_BITS;
    if (last >= MAP_ROOT_SLOTS)
        return false;
    for (size_t slot = (uintptr_t)start >> MAP_LEAF_BITS; slot <= last; slot++) {
        if (address_map_root[slot])
            continue;
        if (!address_map_prepare())
            return false;
        SHARED_STORE(address_map_root[slot], spare_leaf);
        spare_leaf = NULL;
    }
    return true;
}

/* The entries for as much of a range as one leaf has.  Moves the range past them. */
static struct span **take_entries(uintptr_t *start, size_t *size, size_t *count)
{
    size_t offset = *start % LEAF_REACH, part = min_size(*size, LEAF_REACH - offset);
    struct span **entries = address_map_root[*start >> MAP_LEAF_BITS] + offset / BLOCK_UNIT;
    *start += part;
    *size -= part;
    *count = part / BLOCK_UNIT;
    return entries;
}

void address_map_set(const char *start, size_t size, struct span *span)
{
    for (uintptr_t address = (uintptr_t)start; size > 0;) {
        size_t count;
        struct span **entries = take_entries(&address, &size, &count);
        for (size_t i = 0; i < count; i++)
            SHARED_STORE(entries[i], span);
    }
}

void address_map_forget(const char *start, size_t size)
{
    address_map_set(start, size, NULL);
    for (uintptr_t address = (uintptr_t)start; size > 0;) {
        size_t count;
        struct span **entries = take_entries(&address, &size, &count);
        uintptr_t first = align_up((uintptr_t)entries, os_page_size());
        uintptr_t end = align_down((uintptr_t)(entries + count), os_page_size());
        if (first < end)
            os_discard((void *)first, end - first);
    }
}
