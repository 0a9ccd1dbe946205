/* The thread cache's slow paths.  All need the gate, and `cache` to be out of use meanwhile. */
#ifndef MCXT_BIN_H
#define MCXT_BIN_H

#include "heap/refill.h"
#include "heap/thread_cache.h"

/* Sets up a zeroed cache. */
void cache_init(struct thread_cache *cache, const bool is_ruled[1 + SMALL_CLASSES]);

/* Gives back every chunk and record.  The cache can be used again, or freed. */
void cache_empty(struct thread_cache *cache);

/* Finds or makes the bin.  NULL if the thread cannot afford another. */
struct bin *cache_get_bin(struct thread_cache *cache, struct bin_key key);

/* After a miss of malloc: sets how many chunks `batch` is to have, for a bin that may be NULL. */
void bin_plan_refill(struct thread_cache *cache, struct bin *bin, struct batch *batch,
                     size_t most_bytes);

/* Keeps all of the batch but its first chunk. */
void bin_refill(struct bin *bin, const struct batch *batch);

/* After a miss of free, with a bin that may be NULL.  The chunk has the freed mark. */
void bin_overflow(struct thread_cache *cache, struct bin *bin, void *chunk, size_t usable);

/* Gives every chunk back to its block. */
void cache_flush(struct thread_cache *cache);

/* The same, and halves every bin, so that only those which go on missing stay large. */
void cache_decay(struct thread_cache *cache);

#endif
