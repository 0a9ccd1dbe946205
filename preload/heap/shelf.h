/*
 * The last few chunks that a thread freed in one size class, to hand out again first.
 *
 * A heap that is only turning over gets them back while they are still in the processor's
 * cache, and changes blocks far less: random replacement ran 2.5 times as fast.  But a shelved
 * chunk is live to its block and pins its page.  So a shelf is open only while its class is
 * not growing, and is cleared whenever the heap shrinks, on the owner's rounds, and at its exit.
 *
 * A shelf belongs to its heap's thread.
 */
#ifndef MCXT_SHELF_H
#define MCXT_SHELF_H

#include "heap/chunk_ref.h"
#include "heap/lane.h"

/* Two cache lines.  Random frees and mallocs overflow or exhaust it once in 15. */
#define SHELF_CAPACITY 14

struct shelf {
    size_t count;
    struct packed_slab *slab; /* of the common arena, for when the shelf is empty */
    void *chunks[SHELF_CAPACITY];
};

/* Needs a chunk on the shelf. */
MCXT_FAST void *shelf_take(struct shelf *shelf)
{
    size_t count = shelf->count - 1;
    void *chunk = shelf->chunks[count];
    SHARED_STORE(shelf->count, count);
    chunk_unpark(chunk);
    return chunk;
}

/* Needs room on the shelf. */
MCXT_FAST void shelf_put(struct shelf *shelf, void *chunk)
{
    size_t count = shelf->count;
    chunk_park(chunk, 0);
    shelf->chunks[count] = chunk;
    SHARED_STORE(shelf->count, count + 1);
}

/* Lets the inline paths serve the lane's class, if it has a shelf. */
MCXT_FAST void shelf_open(struct lane *common)
{
    common->heap->shelves[common->size_class] = common->shelf;
}

/* The rest need the heap's lock.  This one is for a new lane of the common arena. */
void shelf_create(struct lane *common);

/* Any thread may ask this. */
size_t shelves_bytes(const struct heap *heap);

/* Both really free what was on them.  The rack counts as the mixed class's shelf. */
void shelf_close(struct lane *common);
void shelves_close(struct heap *heap);

#endif
