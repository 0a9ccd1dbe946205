#include "heap/shelf.h"

#include "heap/ownership.h"
#include "heap/rack.h"
#include "pages/meta.h"

void shelf_create(struct lane *common)
{
    if (!process.is_plain || common->size_class == CLASS_MIXED)
        return;
    common->shelf = meta_alloc(sizeof *common->shelf);
    if (common->shelf)
        common->shelf->slab = lane_slab(common);
}

size_t shelves_bytes(const struct heap *heap)
{
    const struct rack *rack = __atomic_load_n(&heap->own_rack, __ATOMIC_ACQUIRE);
    size_t bytes = rack ? SHARED_LOAD(rack->bytes) : 0;
    for (const struct lane *lane = heap->lanes; lane; lane = lane->next)
        if (lane->shelf)
            bytes += SHARED_LOAD(lane->shelf->count) * class_size(lane->size_class);
    return bytes;
}

void shelf_close(struct lane *common)
{
    struct heap *heap = common->heap;
    struct shelf *shelf = common->shelf;
    if (common->size_class == CLASS_MIXED)
        rack_close(heap);
    if (!shelf)
        return;
    heap->shelves[common->size_class] = NULL;
    while (shelf->count > 0) {
        void *chunk = shelf_take(shelf);
        block_free_locked(heap, address_map_get(chunk), chunk);
    }
}

void shelves_close(struct heap *heap)
{
    rack_close(heap);
    for (unsigned size_class = 1; size_class <= SMALL_CLASSES; size_class++)
        if (heap->shelves[size_class])
            shelf_close(heap->common[size_class]);
}
