#include "heap/rack.h"

#include "heap/ownership.h"
#include "pages/meta.h"

/* A rack takes half a page, which a thread with fewer calls than this would not earn back. */
#define CALLS_BEFORE_RACK 256

/* What it may hold is all that an idle thread keeps on account of it. */
#define LIMIT_DIVISOR 16
#define LIMIT_MIN (64 * KIB)
#define LIMIT_MAX (2 * MIB)

_Static_assert(RACK_DEPTH == 2, "rack_put() tries two slots");
_Static_assert((SMALL_MAX << RACK_DOUBLINGS) - 1 <= UINT16_MAX, "sizes fit their slots");

void rack_open(struct heap *heap)
{
    struct rack *rack = heap->own_rack;
    if (!rack && ++heap->cold_calls[CLASS_MIXED] % CALLS_BEFORE_RACK == 0) {
        rack = meta_alloc(sizeof *rack);
        __atomic_store_n(&heap->own_rack, rack, __ATOMIC_RELEASE);
    }
    if (!rack)
        return;
    size_t share = SHARED_LOAD(heap->held_bytes) / LIMIT_DIVISOR;
    rack->limit = min_size(max_size(share, LIMIT_MIN), LIMIT_MAX);
    heap->rack = rack;
}

void rack_close(struct heap *heap)
{
    struct rack *rack = heap->rack;
    heap->rack = NULL;
    for (unsigned slot = 0; rack && rack->bytes > 0; slot++) {
        if (rack->sizes[slot] == 0)
            continue;
        void *chunk = rack_take_slot(rack, slot);
        block_free_locked(heap, address_map_get(chunk), chunk);
    }
}
