/*
 * The holes of one aset block, in lists by size.  A chunk or hole is named by its offset, which
 * is that of the byte after its header.
 *
 * The heads of the lists make up the block's index, of under 300 bytes.  A paged block starts
 * with one.  Most plain blocks never have more than a few holes, and may be as small as the index,
 * so they keep a single list in `holes`.  When that gets long, aset.c makes an index out of one of
 * the holes, and `holes` leads to that instead.
 */
#ifndef MCXT_HOLES_H
#define MCXT_HOLES_H

#include "bins.h"
#include "context.h"

/* Holes in a request's own bin may be too small.  After this many, split a larger one. */
#define HOLE_ATTEMPTS 4

#define HOLES_INDEXED 1U

struct hole_index {
    uint32_t top;      /* in a paged block, the offset that the next chunk cut from it will have */
    uint32_t notice;   /* a hole this large moves the block to a better list */
    uint64_t occupied; /* a bit for each bin that has a hole */
    uint32_t bins[];   /* the first hole in each, or 0 */
};

/* At the start of a hole, where a write after free lands: see link_mask(). */
struct __attribute__((may_alias)) hole_links {
    uint32_t next;
    uint32_t previous;
};

typedef uint32_t __attribute__((may_alias)) hole_footer;

_Static_assert(CHUNK_MIN >= CHUNK_HEADER + sizeof(struct hole_links) + sizeof(hole_footer),
               "every chunk can become a hole");

MCXT_FAST char *at(const struct block *block, uint32_t offset)
{
    return (char *)block + offset;
}

MCXT_FAST uint32_t size_at(const struct block *block, uint32_t offset)
{
    return word_value(chunk_word(at(block, offset)));
}

MCXT_FAST void set_header(struct block *block, uint32_t offset, uint32_t size, unsigned flags)
{
    chunk_set_word(at(block, offset), word_make(METHOD_ASET | flags, size, offset));
}

/* The size of the hole that ends where the chunk at `offset` starts. */
MCXT_FAST hole_footer *footer_before(const struct block *block, uint32_t offset)
{
    return (hole_footer *)at(block, offset - CHUNK_HEADER) - 1;
}

MCXT_FAST bool has_index(const struct block *block)
{
    return SOURCE_IS_PAGED || block->holes & HOLES_INDEXED;
}

MCXT_FAST uint32_t index_offset(const struct block *block)
{
    return SOURCE_IS_PAGED ? sizeof *block : block->holes & ~HOLES_INDEXED;
}

MCXT_FAST struct hole_index *index_of(const struct block *block)
{
    return (struct hole_index *)at(block, index_offset(block));
}

MCXT_FAST unsigned bins_needed(size_t block_size)
{
    return bin_of(block_size / CHUNK_ALIGNMENT) + 1;
}

MCXT_FAST uint32_t index_size(size_t block_size)
{
    return sizeof(struct hole_index) + bins_needed(block_size) * sizeof(uint32_t);
}

/* Where the chunks and holes end. */
MCXT_FAST uint32_t top_of(const struct block *block)
{
    if (SOURCE_IS_PAGED)
        return index_of(block)->top;
    return (uint32_t)align_down(block->size + CHUNK_HEADER, context_alignment(block->context));
}

MCXT_FAST unsigned hole_bin(const struct block *block, uint32_t size)
{
    return has_index(block) ? bin_of(size / CHUNK_ALIGNMENT) : 0;
}

MCXT_FAST uint64_t occupied_bins(const struct block *block)
{
    return has_index(block) ? index_of(block)->occupied : block->holes != 0;
}

MCXT_FAST uint32_t first_hole(const struct block *block, unsigned bin)
{
    return has_index(block) ? index_of(block)->bins[bin] : block->holes;
}

MCXT_FAST void set_first_hole(struct block *block, unsigned bin, uint32_t hole)
{
    if (has_index(block))
        index_of(block)->bins[bin] = hole;
    else
        block->holes = hole;
}

/*
 * Links are stored XORed with bits of the block's randomised address, so that stray data
 * decodes to an offset outside the block, and they are checked both ways before use.
 */
MCXT_FAST uint32_t link_mask(const struct block *block)
{
    return (uint32_t)((uintptr_t)block >> 12) * 0x9E3779B1U | 0x40000001U;
}

MCXT_FAST struct hole_links *links_of(const struct block *block, uint32_t hole)
{
    return (struct hole_links *)at(block, hole);
}

MCXT_FAST _Noreturn void hole_damaged(const struct block *block, uint32_t hole)
{
    context_fault("freed memory was overwritten", at(block, hole));
}

MCXT_FAST bool is_inside(const struct block *block, uint32_t offset)
{
    return offset < (SOURCE_IS_PAGED ? top_of(block) : block->size) && offset % CHUNK_GRANULE == 0;
}

MCXT_FAST uint32_t follow(const struct block *block, uint32_t hole, uint32_t link)
{
    uint32_t target = link ^ link_mask(block);
    if (unlikely(!is_inside(block, target)))
        hole_damaged(block, hole);
    return target;
}

MCXT_FAST uint32_t next_hole(const struct block *block, uint32_t hole)
{
    return follow(block, hole, links_of(block, hole)->next);
}

MCXT_FAST void hole_insert(struct block *block, uint32_t hole, uint32_t size)
{
    unsigned bin = hole_bin(block, size);
    uint32_t mask = link_mask(block), next = first_hole(block, bin);
    MCXT_ASSERT(size >= CHUNK_MIN && size % CHUNK_GRANULE == 0);
    MCXT_ASSERT(is_inside(block, hole) && hole + size <= top_of(block));
    MCXT_ASSERT(bin < bins_needed(block->size) && next != hole);
    set_header(block, hole, size, CHUNK_FREE);
    *footer_before(block, hole + size) = size;
    *links_of(block, hole) = (struct hole_links){.next = next ^ mask, .previous = mask};
    if (next)
        links_of(block, next)->previous = hole ^ mask;
    set_first_hole(block, bin, hole);
    if (has_index(block))
        index_of(block)->occupied |= (uint64_t)1 << bin;
}

MCXT_FAST void hole_remove(struct block *block, uint32_t hole, uint32_t size)
{
    struct hole_links links = *links_of(block, hole);
    uint32_t next = follow(block, hole, links.next), previous = follow(block, hole, links.previous);
    uint32_t self = hole ^ link_mask(block);
    if (next) {
        if (unlikely(links_of(block, next)->previous != self))
            hole_damaged(block, next);
        links_of(block, next)->previous = links.previous;
    }
    if (previous) {
        if (unlikely(links_of(block, previous)->next != self))
            hole_damaged(block, previous);
        links_of(block, previous)->next = links.next;
        return;
    }
    unsigned bin = hole_bin(block, size);
    if (unlikely(!(occupied_bins(block) >> bin & 1) || first_hole(block, bin) != hole))
        hole_damaged(block, hole);
    set_first_hole(block, bin, next);
    if (has_index(block))
        index_of(block)->occupied &= ~((uint64_t)(next == 0) << bin);
}

/* A hole of at least `size` bytes and little more, or 0. */
MCXT_FAST uint32_t hole_find(const struct block *block, uint32_t size)
{
    unsigned bin = hole_bin(block, size);
    if (occupied_bins(block) >> bin & 1) {
        uint32_t hole = first_hole(block, bin);
        for (int attempt = 0; hole && attempt < HOLE_ATTEMPTS; attempt++) {
            if (size_at(block, hole) >= size)
                return hole;
            hole = next_hole(block, hole);
        }
    }
    uint64_t larger = bins_above(occupied_bins(block), bin);
    MCXT_ASSERT(!larger || first_hole(block, lowest_bit(larger)) != 0);
    return larger ? first_hole(block, lowest_bit(larger)) : 0;
}

/* Takes the first `size` bytes of a hole, or all of it if the rest is too small to be one. */
MCXT_FAST uint32_t hole_take(struct block *block, uint32_t hole, uint32_t size)
{
    uint32_t room = size_at(block, hole);
    bool is_last = !SOURCE_IS_PAGED && hole + room == top_of(block);
    if (unlikely((hole + room >= top_of(block) && !is_last) ||
                 *footer_before(block, hole + room) != room))
        hole_damaged(block, hole);
    MCXT_ASSERT(size <= room);
    hole_remove(block, hole, room);
    if (room - size >= CHUNK_MIN) {
        hole_insert(block, hole + size, room - size);
        return size;
    }
    char *after = at(block, hole + room);
    if (!is_last)
        chunk_set_word(after, chunk_word(after) & ~(uint64_t)CHUNK_AFTER_HOLE);
    return room;
}

#endif
