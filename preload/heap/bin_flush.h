/* Moving chunks out of a thread's cache.  Needs the gate, and `cache` to be out of use meanwhile.
 */
#ifndef MCXT_BIN_FLUSH_H
#define MCXT_BIN_FLUSH_H

#include "heap/thread_cache.h"

/* Gives back a chunk that has the freed mark, and that no bin has room for. */
void cache_flush_chunk(struct thread_cache *cache, void *chunk);

/* Gives back the `count` chunks that have been in the bin longest. */
void bin_flush_oldest(struct thread_cache *cache, struct bin *bin, unsigned count);

/*
 * Empties a small bin, and returns whether it has flushed chunks that were scattered.  While sites
 * are being kept apart, their temporaries go straight back to their own bins: that saves a lock,
 * and the chunks are still in the processor's cache.
 */
bool bin_pass_on(struct thread_cache *cache, struct bin *bin);

/* Gives back what is left of it. */
void cache_flush_stretch(struct thread_cache *cache, struct stretch *stretch);

#endif
