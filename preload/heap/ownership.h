/* Freeing into blocks from any thread, and passing blocks between heaps. */
#ifndef MCXT_OWNERSHIP_H
#define MCXT_OWNERSHIP_H

#include "heap/chunk_ref.h"
#include "heap/lane.h"

/* In the low bits of a span's `owner`.  Either keeps the owner off its fast path. */
#define OWNER_REMOTE ((uintptr_t)1)
#define OWNER_OPEN ((uintptr_t)2)
#define OWNER_FLAGS (OWNER_REMOTE | OWNER_OPEN)

MCXT_FAST uintptr_t span_owner(const struct span *span)
{
    return atomic_load_explicit(&span->owner, memory_order_relaxed);
}

/* Release, so that a thread which finds the heap here finds its lock made. */
static inline void span_set_owner(struct span *span, const struct heap *heap, uintptr_t flags)
{
    atomic_store_explicit(&span->owner, (uintptr_t)heap | flags, memory_order_release);
}

/* Whether the caller may work on the block without a lock. */
MCXT_FAST bool span_is_biased_to(const struct span *span, const struct heap *heap)
{
    return span_owner(span) == (uintptr_t)heap;
}

/* Frees a pointer into any block.  It and those below take what locks they need. */
void block_free(struct span *span, void *pointer);

/* The same, where span_is_biased_to() the caller's heap. */
void block_free_biased(struct span *span, void *pointer);

/* The same again, unless the rack will have the chunk. */
void block_free_or_rack(struct span *span, void *pointer);

/* Stops the program if another thread has freed the pointer already. */
MCXT_COLD void block_refuse_if_remote(const struct span *span, const void *pointer);

/* For a thread's own heap, at its exit. */
void heap_abandon(struct heap *heap);

/* Gives back all the empty pages of any heap that the caller can reach.  Returns their bytes. */
size_t heap_trim(struct heap *heap);

/* The rest need the heap's lock, and the caller to be its owner if it has one. */

/* This one is also for any other thread that has the right to write the block. */
void block_free_locked(struct heap *heap, struct span *span, void *pointer);

/* Takes in what other threads have freed. */
void heap_collect(struct heap *heap);

/* Lets other threads free straight into every block but the current ones. */
void heap_open_blocks(struct heap *heap);

/* Makes `block`, which may be NULL, the lane's current one. */
void lane_switch_block(struct lane *lane, struct block *block);

/*
 * Moves a block from another lane of the same class, whose heap must be locked too.  The block
 * is not current.  If it is empty, the caller must make it so.
 */
void lane_take_block(struct lane *to, struct span *span);

#endif
