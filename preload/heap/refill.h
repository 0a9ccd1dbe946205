/* Allocating from a lane, and finding it another block when the current one is spent. */
#ifndef MCXT_REFILL_H
#define MCXT_REFILL_H

#include "bump_packed.h"
#include "heap/lane.h"

/* For the heap's owner.  The size is within the limit of the lane's type.  NULL sets errno. */
void *lane_allocate(struct lane *lane, size_t size, size_t alignment);

/* For any thread. */
void *guest_allocate(struct arena *arena, unsigned size_class, size_t size, size_t alignment);

/* Counts bytes of a block as written, and the header and hole links that may border them.
 * Returns how much that makes resident. */
size_t lane_note_written(struct heap *heap, struct span *span, const char *chunk, size_t size,
                         size_t alignment);

MCXT_COLD void *out_of_memory(void);

/* A shortcut to lane_allocate() in a bump lane: NULL unless the chunk is on the cursor's page. */
MCXT_FAST void *lane_take_bump(struct lane *lane, size_t size)
{
    struct packed_bump *bump = (struct packed_bump *)&lane->context;
    uint32_t packed = bump_packed_size(size);
    bool stays = (bump->next - 1) / BLOCK_UNIT == (bump->next + packed - 1) / BLOCK_UNIT;
    return stays && block_live(lane->context.current) ? bump_take_packed(bump, packed) : NULL;
}

#endif
