/* Visiting every block of the heap.  Threads go on running, so it is seen at no one instant. */
#ifndef MCXT_WALK_H
#define MCXT_WALK_H

#include "heap/shard.h"

/* Both need the gate.  The visitor is called under the lock of the block's shard. */
void walk_blocks(void (*visit)(const struct span *span, void *argument), void *argument);

/* Asserts the invariants of every shard, block and chunk. */
void walk_verify_heap(void);

#endif
