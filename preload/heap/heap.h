/*
 * The heap, beyond a hit in the thread cache.  Each call passes the gate by itself, and so may be
 * refused: see base/gate.h.
 */
#ifndef MCXT_HEAP_H
#define MCXT_HEAP_H

#include "heap/shard.h"
#include "heap/thread_cache.h"

/* Call once, before all else.  Sizes in `ruled_groups` are never served inline. */
void heap_start(const bool ruled_groups[1 + SMALL_CLASSES]);

/* Turns the inline paths off or on: at once in this thread, and in any other at its next miss. */
void heap_set_inline_paths(bool are_on);

struct heap_request {
    struct arena *arena; /* NULL for any cached chunk, and failing that the common arena's */
    size_t size;         /* what policy_usable_size() gave */
    size_t alignment;
    bool zeroed;
    size_t grown_bytes; /* afterwards: of pages that have become resident */
    size_t batch_count; /* afterwards: the chunks taken, with those for the cache */
    size_t held_bytes;  /* afterwards: by the context that served */
    bool is_in_burst;   /* afterwards: the thread has added a LEARNER_STEP to one */
};

enum heap_result {
    HEAP_DONE,
    HEAP_FAILED,
    HEAP_REFUSED
};

enum heap_result heap_allocate(struct heap_request *request, void **chunk);

/* For a chunk that has just been given the freed mark.  False if refused. */
bool heap_free(void *chunk, size_t usable, struct bin_key key);

/* For a thread that has no cache.  It gets one after its first few calls. */
void heap_create_cache_if_due(void);

/* Reads the clock, and does what is due.  For a thread that has a cache. */
void heap_tick(void);

MCXT_FAST void heap_count_frees(struct thread_cache *cache, int count)
{
    if (unlikely((cache->frees_until_tick -= count) < 0))
        heap_tick();
}

/* Resizes a chunk where it is, if it can. */
bool heap_resize(struct span *span, void *chunk, size_t size);

/* The rest need the gate. */

/* The process's part of a tick, if no other thread has done it yet. */
void heap_do_timed_work(uint64_t now);

/* Gives every chunk in this thread's cache back to its block. */
void heap_flush_own_cache(void);

/* That, and then every empty page in a block goes to the kernel.  True if there were any. */
bool heap_trim(void);

/* In the child. */
void heap_after_fork(void);

#endif
