/*
 * What MCXT_CHECK puts round an allocation.
 *
 *   chunk                  pointer
 *   | padding |   guard    | the program's bytes | sentinel | slack |
 *
 * The guard comes first so that the allocation's own overrun, however long, cannot destroy the
 * record of its site.  It is sealed with a hash of its address and contents, so nothing in it is
 * trusted once it has been overwritten.  Padding is for alignment, slack for realloc.
 *
 * A context keeps the links of a free chunk in its first word.  So `origin` is the second, and
 * goes on naming the site until the memory is reused or returned.
 */
#ifndef MCXT_GUARD_H
#define MCXT_GUARD_H

#include <string.h>

#include "chunk.h"
#include "pages/meta.h"
#include "site/site_tree.h"

struct __attribute__((may_alias)) guard {
    uint64_t extent; /* the size, above the log2 of the pointer's offset; once freed, a hash */
    uint64_t origin; /* the seal, above the site's node */
};

_Static_assert(sizeof(struct guard) == CHUNK_ALIGNMENT, "a guard keeps the alignment");

#define GUARD_OFFSET_BITS 8

/* A node's address has 48 bits, of which the lowest 6 are zero. */
#define GUARD_SITE_BITS 42
#define GUARD_SITE_MASK (((uint64_t)1 << GUARD_SITE_BITS) - 1)

/* Not text, not a small number and not the top of an address: stray writes seldom match. */
#define SENTINEL_WORD UINT64_C(0xFBFBFBFBFBFBFBFB)

MCXT_FAST struct guard *guard_of(const char *pointer)
{
    return (struct guard *)pointer - 1;
}

MCXT_FAST size_t extent_size(uint64_t extent)
{
    return extent >> GUARD_OFFSET_BITS;
}

/* From the start of the chunk to the program's pointer. */
MCXT_FAST size_t extent_offset(uint64_t extent)
{
    return (size_t)1 << (uint8_t)extent;
}

MCXT_FAST const struct site_node *guard_site(const struct guard *guard)
{
    return (const struct site_node *)((guard->origin & GUARD_SITE_MASK) * META_ALIGNMENT);
}

MCXT_FAST uint64_t guard_hash(uint64_t value)
{
    return value * UINT64_C(0x9E3779B97F4A7C15);
}

/* The `extent` of a freed allocation.  Its top bit is set, which no size has. */
MCXT_FAST uint64_t guard_freed_extent(const struct guard *guard)
{
    return guard_hash((uintptr_t)guard) | (uint64_t)1 << 63;
}

MCXT_FAST uint64_t guard_seal(const struct guard *guard, uint64_t extent,
                              const struct site_node *site)
{
    uint64_t hash = guard_hash(guard_hash((uintptr_t)guard ^ extent) ^ (uintptr_t)site);
    return (hash & ~GUARD_SITE_MASK) | (uintptr_t)site / META_ALIGNMENT;
}

MCXT_FAST bool guard_is_live(const struct guard *guard)
{
    return (int64_t)guard->extent > 0 &&
           guard->origin == guard_seal(guard, guard->extent, guard_site(guard));
}

MCXT_FAST bool guard_is_freed(const struct guard *guard)
{
    return guard->origin == guard_seal(guard, guard_freed_extent(guard), guard_site(guard));
}

MCXT_FAST void guard_set_live(struct guard *guard, size_t size, size_t offset,
                              const struct site_node *site)
{
    guard->extent = size << GUARD_OFFSET_BITS | lowest_bit(offset);
    guard->origin = guard_seal(guard, guard->extent, site);
}

MCXT_FAST void guard_set_freed(struct guard *guard)
{
    guard->extent = guard_freed_extent(guard);
    guard->origin = guard_seal(guard, guard->extent, guard_site(guard));
}

/* An allocation with its sentinel, which takes one word and what rounding leaves: 8 to 23 bytes. */
MCXT_FAST size_t size_with_sentinel(size_t size)
{
    return align_up(size + sizeof(uint64_t), CHUNK_ALIGNMENT);
}

/* Three words, which may overlap, cover any sentinel without a loop. */
#define SENTINEL_WORDS 3

MCXT_FAST size_t sentinel_word_offset(size_t size, unsigned word)
{
    return size + (size_with_sentinel(size) - sizeof(uint64_t) - size) * word / 2;
}

MCXT_FAST void sentinel_write(char *pointer, size_t size)
{
    const uint64_t sentinel = SENTINEL_WORD;
#pragma GCC unroll 3
    for (unsigned word = 0; word < SENTINEL_WORDS; word++)
        memcpy(pointer + sentinel_word_offset(size, word), &sentinel, sizeof sentinel);
}

MCXT_FAST bool sentinel_is_intact(const char *pointer, size_t size)
{
    uint64_t changed = 0, found;
#pragma GCC unroll 3
    for (unsigned word = 0; word < SENTINEL_WORDS; word++) {
        memcpy(&found, pointer + sentinel_word_offset(size, word), sizeof found);
        changed |= found ^ SENTINEL_WORD;
    }
    return changed == 0;
}

#endif
