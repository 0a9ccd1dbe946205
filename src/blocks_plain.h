/*
 * Where a plain context's next block comes from, and where an empty one goes.
 *
 * A context that can free caches some empty blocks on its last list, so that one that fills and
 * drains by turns does not go to its source each time.  Only the header of a cached block is
 * valid.  Its `live` holds the total size of that block and of the ones after it on the list.
 */
#ifndef MCXT_BLOCKS_PLAIN_H
#define MCXT_BLOCKS_PLAIN_H

#include "context_plain.h"

/* The usual alloc method.  It tries the current block, then a listed one, then an empty one. */
void *blocks_alloc(mcxt_context *context, size_t size);

/* Switches to a cached or a new block with room for `size` bytes.  False if out of memory. */
bool blocks_grow(mcxt_context *context, size_t size);

/* Caches a block that has become empty and is not current, or releases it if the cache is full. */
void blocks_cache_empty(struct block *block);

/* Releases all empty blocks but the keeper, even the current one. */
void blocks_trim(mcxt_context *context);

/* The number of the list of cached blocks.  Only a context that can free has one. */
static inline unsigned empty_list(const mcxt_context *context)
{
    MCXT_ASSERT(context_can_free(context));
    return context_methods(context)->list_count - 1;
}

#endif
