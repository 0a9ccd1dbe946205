/* Which context type, and which slab, serves a size. */
#ifndef MCXT_SIZE_CLASS_H
#define MCXT_SIZE_CLASS_H

#include "heap/policy.h"
#include "slab_packed.h"

/*
 * Up to here `auto` uses slabs, a class to every 16 bytes, which waste nothing.  Above it
 * the classes would be too many to fill, and an aset's header is under 1%.
 */
#define SMALL_MAX ((size_t)1024)
#define SMALL_CLASSES (SMALL_MAX / CHUNK_ALIGNMENT)

/* Above this a chunk gets pages of its own: rounding to those wastes under 2% on average. */
#define MEDIUM_MAX (128 * KIB)

/* The `slab` policy goes on above SMALL_MAX, with this many classes to a doubling. */
#define WIDE_STEPS_LOG2 3
#define WIDE_DOUBLINGS 4

/* Class 0 is the context, of any other type than slab, that takes mixed sizes. */
#define CLASS_MIXED 0
#define CLASS_COUNT (1 + SMALL_CLASSES + (WIDE_DOUBLINGS << WIDE_STEPS_LOG2))

_Static_assert(SMALL_MAX << WIDE_DOUBLINGS == SLAB_MAX_PACKED_CHUNK, "classes end at the limit");

/* For 1 to SMALL_MAX bytes. */
MCXT_FAST size_t small_class(size_t size)
{
    return (size + CHUNK_ALIGNMENT - 1) / CHUNK_ALIGNMENT;
}

/* A size that is a multiple of some power of two gets a class whose size is one too. */
static inline unsigned slab_class(size_t size)
{
    if (size <= SMALL_MAX)
        return (unsigned)small_class(size);
    unsigned log2 = highest_bit(size - 1), steps = 1U << WIDE_STEPS_LOG2;
    unsigned step = (unsigned)((size - 1) >> (log2 - WIDE_STEPS_LOG2)) - steps;
    return 1 + SMALL_CLASSES + (log2 - highest_bit(SMALL_MAX)) * steps + step;
}

static inline size_t class_size(unsigned size_class)
{
    if (size_class <= SMALL_CLASSES)
        return (size_t)size_class * CHUNK_ALIGNMENT;
    size_t wide = size_class - SMALL_CLASSES - 1, steps = 1U << WIDE_STEPS_LOG2;
    return (SMALL_MAX / steps << wide / steps) * (steps + wide % steps + 1);
}

/*
 * A block has room for so few of the largest medium chunks that, if they come and go, a quarter of
 * it is holes.  So `auto` gives them pages of their own too, if rounding to those wastes under 3%.
 */
static inline bool suits_own_pages(size_t size)
{
    return size > MEDIUM_MAX / 2 && align_up(size, BLOCK_UNIT) - size <= size / 32;
}

/* The largest chunk that an arena's contexts take: a quarter of their largest block. */
static inline size_t policy_chunk_limit(enum policy policy)
{
    return policy == POLICY_SLAB || policy == POLICY_BUMP ? SLAB_MAX_PACKED_CHUNK : MEDIUM_MAX;
}

/* For a size within policy_chunk_limit(), and not 0. */
static inline unsigned policy_class(enum policy policy, size_t size)
{
    bool is_slab = policy == POLICY_SLAB || (policy == POLICY_AUTO && size <= SMALL_MAX);
    return is_slab ? slab_class(size) : CLASS_MIXED;
}

/* The type of an arena's context for a class. */
static inline enum policy policy_type(enum policy policy, unsigned size_class)
{
    if (policy != POLICY_AUTO)
        return policy;
    return size_class == CLASS_MIXED ? POLICY_ASET : POLICY_SLAB;
}

#endif
