/*
 * The header word, which says what a chunk is.
 *
 *    63          32 31        8 7     4 3    0
 *   |   distance   |   value   | flags |  ID  |
 *
 * ID indexes the method table.  Distance leads from the chunk back to its block.  Value
 * is the chunk's size, header included, in an aset or a generation.
 *
 * The word lies just before the chunk, unless the chunk is packed.  Packed chunks share one
 * word, which their block source keeps with the block; slab_packed.h says what is in it.
 */
#ifndef MCXT_CHUNK_H
#define MCXT_CHUNK_H

#include "compiler.h"

/*
 * The contexts are compiled for one of two kinds of block source.  A paged source, which is the
 * shim's, finds a block from any address in it and takes back the empty pages of a block in use.
 * So its slab and bump chunks are packed, and no chunk waits in a cache.  A plain source, such
 * as malloc, can do neither, and there a context trades a little bookkeeping for speed instead.
 */
#ifdef MCXT_PAGED
#define SOURCE_IS_PAGED true
#else
#define SOURCE_IS_PAGED false
#endif

/* Untouched memory reads as 0, glibc's chunks as 1 and 2, and clobbered memory as 15. */
enum method_id {
    METHOD_ASET = 3,
    METHOD_GENERATION = 4,
    METHOD_SLAB = 5,
    METHOD_DEDICATED = 6, /* a chunk too large for its context, with a block to itself */
    METHOD_BUMP = 7,
    METHOD_WRAPPED = 8, /* lies inside another chunk, to be aligned or guarded */
    /* A new type takes an ID from 9 to 14. */
    METHOD_LIMIT = 16
};

enum chunk_flag {
    CHUNK_FREE = 1 << 4,
    CHUNK_AFTER_HOLE = 1 << 5, /* aset: the chunk before this one is free */
    CHUNK_PACKED = 1 << 6,
    CHUNK_CACHED = 1 << 7 /* plain aset: freed, but on a freelist and not yet merged */
};

#define CHUNK_HEADER ((uint32_t)sizeof(uint64_t))
#define CHUNK_ALIGNMENT ((uint32_t)16)
#define CHUNK_VALUE_LIMIT ((uint32_t)1 << 24)

/* Every size and offset is a multiple of this.  A plain context may be aligned to just 8. */
#define CHUNK_GRANULE (SOURCE_IS_PAGED ? CHUNK_ALIGNMENT : CHUNK_HEADER)

/* Room for a header, and for what a free chunk has to record. */
#define CHUNK_MIN ((uint32_t)(SOURCE_IS_PAGED ? 32 : 24))

MCXT_FAST uint64_t word_make(unsigned id_and_flags, uint32_t value, uint32_t distance)
{
    return id_and_flags | (uint64_t)value << 8 | (uint64_t)distance << 32;
}

MCXT_FAST enum method_id word_method(uint64_t word)
{
    return (enum method_id)(word & (METHOD_LIMIT - 1));
}

MCXT_FAST uint32_t word_value(uint64_t word)
{
    return (uint32_t)word >> 8;
}

MCXT_FAST uint32_t word_distance(uint64_t word)
{
    return (uint32_t)(word >> 32);
}

/*
 * For state that one thread writes while another, which holds a chunk nearby, may read it.
 * These compile to plain loads and stores.
 */
#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELAXED)

MCXT_FAST uint64_t chunk_word(const void *chunk)
{
    return SHARED_LOAD(((const uint64_t *)chunk)[-1]);
}

MCXT_FAST void chunk_set_word(void *chunk, uint64_t word)
{
    SHARED_STORE(((uint64_t *)chunk)[-1], word);
}

/* What a request takes once it has a header.  `size` must be under CHUNK_VALUE_LIMIT. */
MCXT_FAST uint32_t chunk_size_for(size_t size)
{
    return (uint32_t)max_size(align_up(size + CHUNK_HEADER, CHUNK_GRANULE), CHUNK_MIN);
}

#endif
