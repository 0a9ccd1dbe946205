#include "pages/address_map.h"

#include "base/os.h"

#define LEAF_REACH ((size_t)1 << MAP_LEAF_BITS)

struct map_leaf *address_map_root[MAP_ROOT_SLOTS];
struct address_set own_mappings;

/* A reserved leaf is seldom needed, so one is kept for the next time. */
static struct map_leaf *_Atomic spare_leaf;

struct map_leaf *address_map_reserve(void)
{
    struct map_leaf *leaf = atomic_exchange(&spare_leaf, NULL);
    return leaf ? leaf : os_map_sparse(sizeof *leaf);
}

void address_map_cover_with(struct map_leaf *reserved, const char *start)
{
    struct map_leaf **slot = &address_map_root[(uintptr_t)start >> MAP_LEAF_BITS], *none = NULL;
    if (start && !SHARED_LOAD(*slot) &&
        __atomic_compare_exchange_n(slot, &none, reserved, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED))
        return;
    struct map_leaf *surplus = atomic_exchange(&spare_leaf, reserved);
    if (surplus)
        os_unmap_unseen(surplus, sizeof *surplus);
}

bool address_map_cover(const char *start, size_t size)
{
    if (((uintptr_t)start + size - 1) >> MAP_LEAF_BITS >= MAP_ROOT_SLOTS)
        return false;
    for (uintptr_t address = (uintptr_t)start; address < (uintptr_t)start + size;
         address = align_down(address, LEAF_REACH) + LEAF_REACH) {
        if (address_map_leaf((const char *)address))
            continue;
        struct map_leaf *leaf = address_map_reserve();
        if (!leaf)
            return false;
        address_map_cover_with(leaf, (const char *)address);
    }
    return true;
}

/* How much of a range its first leaf has. */
static size_t part_in_first_leaf(const char *start, size_t size)
{
    return min_size(size, LEAF_REACH - (uintptr_t)start % LEAF_REACH);
}

void address_map_set(const char *start, size_t size, struct span *span)
{
    for (size_t part; size > 0; start += part, size -= part) {
        part = part_in_first_leaf(start, size);
        struct span **entries = &address_map_leaf(start)->spans[address_map_index(start)];
        for (size_t i = 0; i < part / BLOCK_UNIT; i++)
            SHARED_STORE(entries[i], span);
    }
}

static void discard_whole_pages(const void *start, size_t size)
{
    uintptr_t first = align_up((uintptr_t)start, os_page_size());
    uintptr_t end = align_down((uintptr_t)start + size, os_page_size());
    if (first < end)
        os_discard((void *)first, end - first);
}

void address_map_forget(const char *start, size_t size)
{
    address_map_set(start, size, NULL);
    for (size_t part; size > 0; start += part, size -= part) {
        part = part_in_first_leaf(start, size);
        struct map_leaf *leaf = address_map_leaf(start);
        size_t index = address_map_index(start), count = part / BLOCK_UNIT;
        discard_whole_pages(&leaf->spans[index], count * sizeof(struct span *));
        discard_whole_pages(&leaf->tags[index], count * sizeof(struct page_tag));
    }
}
