/* A chunk or hole is named by its offset, which is that of the byte after its header. */
#include "aset.h"

#include "bins.h"

#define SMALLEST_LISTED_LOG2 8

/* Holes in a request's own bin may be too small.  After this many, split a larger one. */
#define FIT_ATTEMPTS 4

struct aset_block {
    struct block base;
    uint32_t top;      /* the offset that the next chunk cut from the top will have */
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
_Static_assert(offsetof(struct aset, lists) == sizeof(struct mcxt_context), "lists come first");

MCXT_FAST char *at(const struct aset_block *block, uint32_t offset)
{
    return (char *)block + offset;
}

MCXT_FAST uint32_t size_at(const struct aset_block *block, uint32_t offset)
{
    return word_value(chunk_word(at(block, offset)));
}

MCXT_FAST void set_header(struct aset_block *block, uint32_t offset, uint32_t size, unsigned flags)
{
    chunk_set_word(at(block, offset), word_make(METHOD_ASET | flags, size, offset));
}

/* The size of the hole that ends where the chunk at `offset` starts. */
MCXT_FAST hole_footer *footer_before(const struct aset_block *block, uint32_t offset)
{
    return (hole_footer *)at(block, offset - CHUNK_HEADER) - 1;
}

MCXT_FAST unsigned hole_bin(uint32_t size)
{
    return bin_of(size / CHUNK_ALIGNMENT);
}

MCXT_FAST uint32_t top_room(const struct aset_block *block)
{
    return block->base.size - block->top;
}

static uint32_t first_offset(size_t block_size)
{
    size_t bins = (hole_bin((uint32_t)block_size) + 1) * sizeof(uint32_t);
    return (uint32_t)align_up(sizeof(struct aset_block) + bins + CHUNK_HEADER, CHUNK_ALIGNMENT);
}

/*
 * Links are stored XORed with bits of the block's randomised address, so that stray data
 * decodes to an offset outside the block, and they are checked both ways before use.
 */
MCXT_FAST uint32_t link_mask(const struct aset_block *block)
{
    return (uint32_t)((uintptr_t)block >> 12) * 0x9E3779B1U | 0x40000001U;
}

MCXT_FAST struct hole_links *links_of(const struct aset_block *block, uint32_t hole)
{
    return (struct hole_links *)at(block, hole);
}

static MCXT_COLD _Noreturn void hole_damaged(const struct aset_block *block, uint32_t hole)
{
    context_fault("freed memory was overwritten", at(block, hole));
}

MCXT_FAST uint32_t follow(const struct aset_block *block, uint32_t hole, uint32_t link)
{
    uint32_t target = link ^ link_mask(block);
    if (unlikely(target >= block->top || target % CHUNK_ALIGNMENT != 0))
        hole_damaged(block, hole);
    return target;
}

MCXT_FAST void hole_insert(struct aset_block *block, uint32_t hole, uint32_t size)
{
    unsigned bin = hole_bin(size);
    uint32_t mask = link_mask(block), next = block->bins[bin];
    set_header(block, hole, size, CHUNK_FREE);
    *footer_before(block, hole + size) = size;
    *links_of(block, hole) = (struct hole_links){.next = next ^ mask, .previous = mask};
    if (next)
        links_of(block, next)->previous = hole ^ mask;
    block->bins[bin] = hole;
    block->occupied |= (uint64_t)1 << bin;
}

MCXT_FAST void hole_remove(struct aset_block *block, uint32_t hole, uint32_t size)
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
    unsigned bin = hole_bin(size);
    if (unlikely(!(block->occupied >> bin & 1) || block->bins[bin] != hole))
        hole_damaged(block, hole);
    block->bins[bin] = next;
    block->occupied &= ~((uint64_t)(next == 0) << bin);
}

/* A hole of at least `size` bytes and little more, or 0. */
MCXT_FAST uint32_t hole_find(const struct aset_block *block, uint32_t size)
{
    unsigned bin = hole_bin(size);
    if (block->occupied >> bin & 1) {
        uint32_t hole = block->bins[bin];
        for (int attempt = 0; hole && attempt < FIT_ATTEMPTS; attempt++) {
            if (size_at(block, hole) >= size)
                return hole;
            hole = follow(block, hole, links_of(block, hole)->next);
        }
    }
    uint64_t larger = bins_above(block->occupied, bin);
    return larger ? block->bins[lowest_bit(larger)] : 0;
}

/* Takes the first `size` bytes of a hole, or all of it if the rest is too small to be one. */
MCXT_FAST uint32_t hole_take(struct aset_block *block, uint32_t hole, uint32_t size)
{
    uint32_t room = size_at(block, hole);
    if (unlikely(hole + room >= block->top || *footer_before(block, hole + room) != room))
        hole_damaged(block, hole);
    hole_remove(block, hole, room);
    if (room - size >= CHUNK_MIN) {
        hole_insert(block, hole + size, room - size);
        return size;
    }
    char *after = at(block, hole + room);
    chunk_set_word(after, chunk_word(after) & ~(uint64_t)CHUNK_AFTER_HOLE);
    return room;
}

/* Holes before the top: their pages are more likely to be resident already. */
MCXT_FAST uint32_t cut(struct aset_block *block, uint32_t size)
{
    uint32_t offset = hole_find(block, size);
    if (offset) {
        size = hole_take(block, offset, size);
    } else if (size <= top_room(block)) {
        offset = block->top;
        block->top += size;
    } else {
        return 0;
    }
    set_header(block, offset, size, 0);
    block_set_live(&block->base, block_live(&block->base) + size);
    return offset;
}

/* Makes two live chunks of one, and returns the second. */
static uint32_t divide(struct aset_block *block, uint32_t offset, uint32_t first_size)
{
    uint64_t word = chunk_word(at(block, offset));
    set_header(block, offset, first_size, word & CHUNK_AFTER_HOLE);
    set_header(block, offset + first_size, word_value(word) - first_size, 0);
    return offset + first_size;
}

static void free_in_current(struct aset_block *block, uint32_t offset)
{
    uint64_t word = chunk_word(at(block, offset));
    aset_vacate(&block->base, word, offset);
    block_set_live(&block->base, block_live(&block->base) - word_value(word));
}

/* Enough to hold the request at any alignment, with a hole before it. */
MCXT_FAST uint32_t room_needed(size_t size, size_t alignment)
{
    uint32_t padding = alignment > CHUNK_ALIGNMENT ? (uint32_t)alignment + CHUNK_MIN : 0;
    return chunk_size_for(size) + padding;
}

static MCXT_SLOW void *carve_aligned(struct aset_block *block, size_t size, size_t alignment)
{
    uint32_t offset = cut(block, room_needed(size, alignment));
    if (!offset)
        return NULL;
    uintptr_t address = (uintptr_t)at(block, offset);
    if (address % alignment != 0) {
        uint32_t gap = (uint32_t)(align_up(address + CHUNK_MIN, alignment) - address);
        offset = divide(block, offset, gap);
        free_in_current(block, offset - gap);
    }
    char *rest = aset_split(&block->base, offset, size);
    if (rest)
        free_in_current(block, (uint32_t)(rest - (char *)block));
    return at(block, offset);
}

void *aset_carve(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct aset_block *block = (struct aset_block *)context->current;
    if (unlikely(!block))
        return NULL;
    if (unlikely(alignment > CHUNK_ALIGNMENT))
        return carve_aligned(block, size, alignment);
    uint32_t offset = cut(block, chunk_size_for(size));
    return offset ? at(block, offset) : NULL;
}

/* Unlists the hole that ends at `offset`, and returns its size. */
MCXT_FAST uint32_t absorb_hole_before(struct aset_block *block, uint32_t offset)
{
    uint32_t size = *footer_before(block, offset), hole = offset - size;
    if (unlikely(size >= offset || size % CHUNK_ALIGNMENT != 0 ||
                 chunk_word(at(block, hole)) != word_make(METHOD_ASET | CHUNK_FREE, size, hole)))
        context_fault("the memory before this chunk was overwritten", at(block, offset));
    hole_remove(block, hole, size);
    return size;
}

/* The header that follows a chunk, which is the first thing that an overrun destroys. */
MCXT_FAST uint64_t word_after(const struct aset_block *block, uint32_t offset, uint32_t end)
{
    uint64_t word = chunk_word(at(block, end));
    if (unlikely(word_method(word) != METHOD_ASET || word_distance(word) != end ||
                 end + word_value(word) > block->top))
        context_fault("the memory after this chunk was overwritten", at(block, offset));
    return word;
}

bool aset_vacate(struct block *base, uint64_t word, uint32_t offset)
{
    struct aset_block *block = (struct aset_block *)base;
    uint32_t start = offset, end = offset + word_value(word);

    /* Even if it ends up inside a larger hole: a second free must find it so. */
    chunk_set_word(at(block, offset), word | CHUNK_FREE);
    if (word & CHUNK_AFTER_HOLE)
        start -= absorb_hole_before(block, offset);
    if (end == block->top) {
        block->top = start;
        return top_room(block) >= block->notice;
    }
    uint64_t after = word_after(block, offset, end);
    if (after & CHUNK_FREE) {
        hole_remove(block, end, word_value(after));
        end += word_value(after);
    } else {
        chunk_set_word(at(block, end), after | CHUNK_AFTER_HOLE);
    }
    hole_insert(block, start, end - start);
    return end - start >= block->notice;
}

bool aset_extend(struct block *base, uint32_t offset, size_t size)
{
    struct aset_block *block = (struct aset_block *)base;
    uint64_t word = chunk_word(at(block, offset));
    uint32_t end = offset + word_value(word), extra = chunk_size_for(size) - word_value(word);
    if (end == block->top) {
        if (extra > top_room(block))
            return false;
        block->top += extra;
    } else {
        uint64_t after = word_after(block, offset, end);
        if (!(after & CHUNK_FREE) || extra > word_value(after))
            return false;
        extra = hole_take(block, end, extra);
    }
    set_header(block, offset, word_value(word) + extra, word & CHUNK_AFTER_HOLE);
    block_set_live(base, block_live(base) + extra);
    return true;
}

void *aset_split(struct block *base, uint32_t offset, size_t size)
{
    struct aset_block *block = (struct aset_block *)base;
    uint32_t kept = chunk_size_for(size);
    if (size_at(block, offset) < kept + CHUNK_MIN)
        return NULL;
    return at(block, divide(block, offset, kept));
}

static struct chunk_info aset_inspect(const struct block *block, uint64_t word, uint32_t offset)
{
    return chunk_inspect_header(block, word, offset);
}

static void aset_visit_holes(struct block *base, hole_visitor *visit, void *argument)
{
    struct aset_block *block = (struct aset_block *)base;
    uint64_t bins = bins_above(block->occupied, hole_bin(BLOCK_UNIT) - 1);
    for (; bins; bins &= bins - 1) {
        uint32_t hole = block->bins[lowest_bit(bins)];
        for (; hole; hole = follow(block, hole, links_of(block, hole)->next))
            visit(hole + (uint32_t)sizeof(struct hole_links),
                  hole + size_at(block, hole) - CHUNK_HEADER - (uint32_t)sizeof(hole_footer),
                  argument);
    }
    visit(block->top - CHUNK_HEADER, base->size, argument);
}

static unsigned list_for(size_t room)
{
    unsigned log2 = highest_bit(room | 1);
    if (log2 < SMALLEST_LISTED_LOG2)
        return LIST_FULL;
    return (unsigned)min_size(log2 - SMALLEST_LISTED_LOG2 + 1, ASET_LISTS - 1);
}

static unsigned expect_better_than(struct aset_block *block, unsigned list)
{
    block->notice = list == ASET_LISTS - 1 ? UINT32_MAX : 1U << (list + SMALLEST_LISTED_LOG2);
    return list;
}

static unsigned aset_choose_list(struct block *base)
{
    struct aset_block *block = (struct aset_block *)base;
    size_t largest = bin_floor(highest_bit(block->occupied | 1)) * CHUNK_ALIGNMENT;
    return expect_better_than(block, list_for(max_size(largest, top_room(block))));
}

/*
 * The block with the smallest holes that will do.  One that disappoints drops a list, so
 * that no block is tried over and over.
 */
static struct block *aset_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct block **lists = context_lists(context);
    uint32_t needed = room_needed(size, alignment);
    for (unsigned list = (unsigned)max_size(list_for(needed), 1); list < ASET_LISTS; list++) {
        while (lists[list]) {
            struct aset_block *block = (struct aset_block *)lists[list];
            if (needed <= top_room(block) || hole_find(block, needed))
                return &block->base;
            block_file_on(&block->base, expect_better_than(block, list - 1));
        }
    }
    return NULL;
}

static struct block *aset_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    size_t needed = first_offset(CHUNK_VALUE_LIMIT) + room_needed(size, alignment);
    size_t block_size = context_next_block_size(context, needed);
    struct aset_block *block = (struct aset_block *)block_acquire(context, block_size);
    if (!block)
        return NULL;
    block->top = first_offset(block_size);
    block->occupied = 0;
    for (unsigned bin = 0; bin <= hole_bin((uint32_t)block_size); bin++)
        block->bins[bin] = 0;
    return &block->base;
}

static void aset_open_current(struct mcxt_context *context)
{
    if (context->current)
        ((struct aset_block *)context->current)->notice = UINT32_MAX;
}

const struct context_methods aset_methods = {
    .list_count = ASET_LISTS,
    .carve = aset_carve,
    .inspect = aset_inspect,
    .vacate = aset_vacate,
    .visit_holes = aset_visit_holes,
    .find_block = aset_find_block,
    .new_block = aset_new_block,
    .open_current = aset_open_current,
    .choose_list = aset_choose_list,
};
