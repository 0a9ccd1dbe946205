/*
 * Raw chunks, which are what the types allocate: they have no sentinel, and only the context's own
 * alignment.  This file dispatches on the method ID, to a type or to dedicated.c.
 *
 * Most calls run only one of the fast paths.  Those test for the four built-in types inline, and
 * leave any other to the method table.  In bench-contexts, reaching the same code through a table
 * makes a free and an allocation take 84 instructions instead of 71 in an aset, 63 instead of 59 in
 * a slab, and 74 instead of 73 in a generation, two of them indirect jumps.  Allocating alone, the
 * inline tests save an aset 2 instructions, and cost the other types 2 to 4.
 */
#ifndef MCXT_RAW_H
#define MCXT_RAW_H

#include "aset_plain.h"
#include "bump_plain.h"
#include "dedicated.h"
#include "generation.h"
#include "slab_plain.h"

/* A chunk, or NULL if it takes raw_alloc() to get one. */
MCXT_FAST void *raw_alloc_fast(mcxt_context *context, size_t size)
{
    if (context->method == METHOD_ASET)
        return aset_alloc_fast((struct aset *)context, size);
    if (context->method >= METHOD_BUMP)
        return likely(context->method == METHOD_BUMP)
                   ? bump_alloc_fast((struct bump *)context, size, 1)
                   : NULL;
    if (unlikely(size > context->chunk_limit))
        return NULL;
    if (context->method == METHOD_GENERATION)
        return generation_take(context, size, 1);
    MCXT_ASSERT(context->method == METHOD_SLAB); /* Any new type has an ID above bump's. */
    return slab_alloc_fast((struct slab *)context);
}

/* The same at any alignment.  A bump chunk never moves, so it needs no header to record that. */
MCXT_FAST void *raw_alloc_aligned_fast(mcxt_context *context, size_t size, size_t alignment)
{
    if (context->method != METHOD_BUMP)
        return NULL;
    return bump_alloc_fast((struct bump *)context, max_size(size, 1), alignment);
}

/* Compares the ID and the flags at once, so the same test rejects a chunk that is already free. */
MCXT_FAST bool raw_is_live(uint64_t word, enum method_id method)
{
    return (uint8_t)(word & ~(uint64_t)CHUNK_AFTER_HOLE) == method;
}

/* False, with nothing changed, if the chunk needs raw_verify() and raw_free(). */
MCXT_FAST bool raw_free_fast(void *chunk)
{
    uint64_t word = chunk_word(chunk);
    struct block *block = chunk_block(chunk, word);
    if (raw_is_live(word, METHOD_ASET))
        return aset_free_fast((struct aset *)block->context, chunk, word);
    if (raw_is_live(word, METHOD_SLAB)) {
        slab_free(block, chunk, word);
        return true;
    }
    if (unlikely(!raw_is_live(word, METHOD_GENERATION)))
        return false;
    generation_free(block, chunk, word);
    return true;
}

/* The part of raw_alloc() for sizes over the context's `chunk_limit`. */
void *raw_alloc_dedicated(mcxt_context *context, size_t size);

/* NULL if out of memory.  If the type has a fixed size, `size` must not exceed it. */
MCXT_FAST void *raw_alloc(mcxt_context *context, size_t size)
{
    if (size > context->chunk_limit)
        return raw_alloc_dedicated(context, size);
    return context_methods(context)->alloc(context, size);
}

MCXT_FAST const struct context_methods *methods_of(uint64_t word)
{
    return context_method_table[word_method(word)];
}

/* The block of a live chunk.  Aborts if the header shows that the pointer is anything else. */
MCXT_FAST struct block *raw_verify(const void *chunk)
{
    uint64_t word = chunk_word(chunk);
    if ((word & ~(uint64_t)CHUNK_FREE) != DEDICATED_WORD &&
        !(methods_of(word) && methods_of(word)->free))
        context_fault("invalid pointer", chunk);
    if (word & (CHUNK_FREE | CHUNK_CACHED))
        context_fault("chunk is already free", chunk);
    if (word & CHUNK_PACKED)
        context_fault("invalid pointer", chunk);
    return chunk_block(chunk, word);
}

/* The next four need a chunk that raw_verify() has accepted. */

/* The usable size and the overhead, of the chunk whose header is `word`. */
MCXT_FAST size_t raw_space(const struct block *block, uint64_t word)
{
    if (word == DEDICATED_WORD)
        return block_bytes(block);
    return methods_of(word)->chunk_space ? methods_of(word)->chunk_space(block) : word_value(word);
}

MCXT_FAST size_t raw_usable_size(const struct block *block, uint64_t word)
{
    size_t overhead = word == DEDICATED_WORD ? sizeof(struct dedicated_block) : CHUNK_HEADER;
    return raw_space(block, word) - overhead;
}

MCXT_FAST void raw_free(void *chunk)
{
    uint64_t word = chunk_word(chunk);
    struct block *block = chunk_block(chunk, word);
    if (word == DEDICATED_WORD)
        dedicated_release(block);
    else
        methods_of(word)->free(block, chunk, word);
}

/* Resizes in place, or by realloc() of a dedicated block.  NULL if the caller must copy. */
void *raw_resize(void *chunk, size_t size);

/* Releases what the context holds for reuse: cached chunks, and then empty blocks. */
void raw_trim(mcxt_context *context);

/* Releases all blocks but the keeper, and leaves the type's state as in a new context. */
void raw_reset(mcxt_context *context);

#endif
