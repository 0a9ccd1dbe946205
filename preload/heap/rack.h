/*
 * What a shelf is to a slab class, the rack is to the aset: freed chunks of 1 to 64 KiB, kept
 * whole to be handed out again for a request of nearly their size.  That skips a merge, a split
 * and, with random sizes, a change of block at every other call.
 *
 * It is open and cleared when shelves are (see shelf.h), and belongs to its heap's thread.
 */
#ifndef MCXT_RACK_H
#define MCXT_RACK_H

#include "heap/chunk_ref.h"
#include "heap/lane.h"

/* A chunk comes from its request's bin or the next, so it is 3% too large on average. */
#define RACK_STEPS_LOG2 4
#define RACK_DOUBLINGS 6
#define RACK_DEPTH 2
#define RACK_SLOTS ((((RACK_DOUBLINGS << RACK_STEPS_LOG2) + 1)) * RACK_DEPTH)

struct rack {
    size_t bytes;
    size_t limit;
    uint16_t sizes[RACK_SLOTS]; /* usable; 0 in an empty slot */
    void *chunks[RACK_SLOTS];
};

MCXT_FAST bool rack_suits(size_t size)
{
    return size > SMALL_MAX && size < SMALL_MAX << RACK_DOUBLINGS;
}

MCXT_FAST unsigned rack_first_slot(size_t size)
{
    unsigned log2 = highest_bit(size);
    unsigned step = (unsigned)(size >> (log2 - RACK_STEPS_LOG2)) % (1U << RACK_STEPS_LOG2);
    return (((log2 - highest_bit(SMALL_MAX)) << RACK_STEPS_LOG2) + step) * RACK_DEPTH;
}

MCXT_FAST void *rack_take_slot(struct rack *rack, unsigned slot)
{
    SHARED_STORE(rack->bytes, rack->bytes - rack->sizes[slot]);
    rack->sizes[slot] = 0;
    chunk_unpark(rack->chunks[slot]);
    return rack->chunks[slot];
}

/* Needs rack_suits(size).  NULL if there is no such chunk. */
MCXT_FAST void *rack_take(struct rack *rack, size_t size)
{
    unsigned first = rack_first_slot(size), fitting = 0;
    for (unsigned i = 0; i < 2 * RACK_DEPTH; i++)
        fitting |= (unsigned)(rack->sizes[first + i] >= size) << i;
    return fitting ? rack_take_slot(rack, first + lowest_bit(fitting)) : NULL;
}

MCXT_FAST bool rack_put(struct rack *rack, void *chunk, size_t usable)
{
    if (!rack_suits(usable) || rack->bytes + usable > rack->limit)
        return false;
    unsigned slot = rack_first_slot(usable);
    slot += rack->sizes[slot] != 0;
    if (rack->sizes[slot] != 0)
        return false;
    chunk_park(chunk, 0);
    rack->chunks[slot] = chunk;
    rack->sizes[slot] = (uint16_t)usable;
    SHARED_STORE(rack->bytes, rack->bytes + usable);
    return true;
}

/* Makes the rack first, once the heap has had enough calls to deserve one. */
void rack_open(struct heap *heap);

/* Really frees what was on it.  Needs the heap's lock. */
void rack_close(struct heap *heap);

#endif
