/* Between a span, the context's block that it describes, and the chunks in that block. */
#ifndef MCXT_BLOCK_H
#define MCXT_BLOCK_H

#include "bump_packed.h"
#include "pages/address_map.h"
#include "slab_packed.h"

/* Any other span is a large chunk's, or free. */
MCXT_FAST bool span_is_block(const struct span *span)
{
    return context_method_table[word_method(span_word(span))] != NULL;
}

/* The words of the spans that have `auto`'s medium chunks, and its cohort.  These have short cuts.
 */
#define ASET_WORD word_make(METHOD_ASET, 0, 0)
#define BUMP_WORD word_make(METHOD_BUMP | CHUNK_PACKED, 0, 0)

MCXT_FAST bool span_is_aset(const struct span *span)
{
    return span_word(span) == ASET_WORD;
}

MCXT_FAST struct block *span_packed_block(const struct span *span)
{
    return (struct block *)(span + 1);
}

/* Any other block starts with its state. */
MCXT_FAST struct block *span_block(const struct span *span)
{
    return span_word(span) & CHUNK_PACKED ? (struct block *)(span + 1)
                                          : (struct block *)span->start;
}

MCXT_FAST struct span *block_span(const struct block *block)
{
    bool is_packed = context_methods(block->context)->header_size == 0;
    return is_packed ? (struct span *)block - 1 : address_map_get(block);
}

/* Stops the program, with the message that suits a pointer in this state. */
MCXT_COLD _Noreturn void chunk_misused(enum chunk_state state, const void *pointer);

/* The header word of a pointer into a block that has this word, or 0 if it cannot have one. */
MCXT_FAST uint64_t block_chunk_word(const struct span *span, uint64_t shared, const char *pointer)
{
    if (shared & CHUNK_PACKED)
        return shared;
    if (unlikely(pointer == span->start || (uintptr_t)pointer % CHUNK_ALIGNMENT != 0))
        return 0;
    uint64_t word = chunk_word(pointer);
    return likely(word_method(word) == word_method(shared)) ? word : 0;
}

/*
 * These two are the shim's dispatch on the method ID, which only flush.c goes round, for packed
 * chunks in bulk.  The types that `auto` uses are inspected inline, and without the start of
 * an aset's block, which other threads keep writing to.
 */

/* `shared` is the span's word, which the caller has read once. */
MCXT_FAST struct chunk_info block_inspect_as(const struct span *span, uint64_t shared,
                                             const char *pointer)
{
    uint32_t offset = (uint32_t)(pointer - span->start);
    if (likely(word_method(shared) == METHOD_SLAB))
        return slab_inspect(span_packed_block(span), shared, offset);
    if (shared == BUMP_WORD)
        return bump_inspect(span_packed_block(span), shared, offset);
    uint64_t word = block_chunk_word(span, shared, pointer);
    if (unlikely(!word))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    if (likely(shared == ASET_WORD))
        return chunk_inspect_within(span->size, word, offset);
    return context_method_table[word_method(word)]->inspect(span_block(span), word, offset);
}

/* Only reads, so it needs no lock. */
MCXT_FAST struct chunk_info block_inspect(const struct span *span, const char *pointer)
{
    return block_inspect_as(span, span_word(span), pointer);
}

/* Frees a chunk that block_inspect() has found live.  True if the block must change lists. */
MCXT_FAST bool block_vacate(struct span *span, const char *chunk)
{
    uint32_t offset = (uint32_t)(chunk - span->start);
    uint64_t word = block_chunk_word(span, span->word, chunk);
    return context_method_table[word_method(word)]->vacate(span_block(span), word, offset);
}

/* The usable size of a chunk that is live to its block.  Stops the program on any other pointer. */
MCXT_FAST size_t block_usable_size(const struct span *span, const void *pointer)
{
    struct chunk_info info = block_inspect(span, pointer);
    if (unlikely(info.state != CHUNK_IS_LIVE))
        chunk_misused(info.state, pointer);
    return info.usable;
}

#endif
