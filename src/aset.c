#include "aset.h"

#include "batch.h"
#include "holes.h"

#ifndef MCXT_PAGED
#include "aset_plain.h"
#endif

/* A block whose holes are all smaller counts as full.  The list is the only way back to it. */
#define SMALLEST_LISTED_LOG2 (SOURCE_IS_PAGED ? 8 : 5)

/*
 * How many of a list's blocks one request tries.  One of an odd size would otherwise drop them all,
 * and hide their holes from the usual size.  A paged aset can afford to give up early, since it
 * looks again before each cut from a top.
 */
#define BLOCK_ATTEMPTS (SOURCE_IS_PAGED ? 8 : UINT32_MAX)

_Static_assert(offsetof(struct aset, lists) == sizeof(struct mcxt_context), "lists come first");

MCXT_FAST uint32_t top_room(const struct block *block)
{
    return SOURCE_IS_PAGED ? block->size - top_of(block) : 0;
}

static uint32_t first_offset(const struct mcxt_context *context, size_t block_size)
{
    size_t header = sizeof(struct block) + (SOURCE_IS_PAGED ? index_size(block_size) : 0);
    return context_round(context, header + CHUNK_HEADER);
}

/* Only a paged block keeps the count.  A plain one has `holes` in its place. */
MCXT_FAST void add_live(struct block *block, uint32_t bytes)
{
    if (SOURCE_IS_PAGED)
        block_set_live(block, block_live(block) + bytes);
}

static void clear_index(struct block *block)
{
    struct hole_index *index = index_of(block);
    index->occupied = 0;
    for (unsigned bin = 0; bin < bins_needed(block->size); bin++)
        SHARED_STORE(index->bins[bin], 0); /* not by memset(), which a sanitizer would watch */
}

/* Holes before the top: their pages are more likely to be resident already. */
MCXT_FAST uint32_t cut(struct block *block, uint32_t size)
{
    uint32_t offset = hole_find(block, size);
    if (offset) {
        size = hole_take(block, offset, size);
    } else if (size <= top_room(block)) {
        offset = index_of(block)->top;
        index_of(block)->top += size;
    } else {
        return 0;
    }
    set_header(block, offset, size, 0);
    add_live(block, size);
    return offset;
}

/* Makes two live chunks of one, and returns the second. */
static uint32_t divide(struct block *block, uint32_t offset, uint32_t first_size)
{
    uint64_t word = chunk_word(at(block, offset));
    set_header(block, offset, first_size, word & CHUNK_AFTER_HOLE);
    set_header(block, offset + first_size, word_value(word) - first_size, 0);
    return offset + first_size;
}

static void free_in_current(struct block *block, uint32_t offset)
{
    uint64_t word = chunk_word(at(block, offset));
    aset_vacate(block, word, offset);
    add_live(block, -word_value(word));
}

/* Enough to hold the request at any alignment, with a hole before it. */
MCXT_FAST uint32_t room_needed(size_t size, size_t alignment)
{
    uint32_t padding = alignment > CHUNK_ALIGNMENT ? (uint32_t)alignment + CHUNK_MIN : 0;
    return chunk_size_for(size) + padding;
}

static MCXT_SLOW void *alloc_aligned(struct block *block, size_t size, size_t alignment)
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
    char *rest = aset_split(block, offset, size);
    if (rest)
        free_in_current(block, (uint32_t)(rest - (char *)block));
    return at(block, offset);
}

void *aset_alloc_current(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct block *block = context->current;
    if (unlikely(!block))
        return NULL;
    if (unlikely(alignment > CHUNK_ALIGNMENT))
        return alloc_aligned(block, size, alignment);
    uint32_t offset = cut(block, chunk_size_for(size));
    return offset ? at(block, offset) : NULL;
}

/* Unlists the hole that ends at `offset`, and returns its size. */
MCXT_FAST uint32_t absorb_hole_before(struct block *block, uint32_t offset)
{
    uint32_t size = *footer_before(block, offset), hole = offset - size;
    if (unlikely(size >= offset || size % CHUNK_GRANULE != 0 ||
                 chunk_word(at(block, hole)) != word_make(METHOD_ASET | CHUNK_FREE, size, hole)))
        context_fault("the memory before this chunk was overwritten", at(block, offset));
    hole_remove(block, hole, size);
    return size;
}

/* The header that follows a chunk, which is the first thing that an overrun destroys. */
MCXT_FAST uint64_t word_after(const struct block *block, uint32_t offset, uint32_t end)
{
    uint64_t word = chunk_word(at(block, end));
    if (unlikely(word_method(word) != METHOD_ASET || word_distance(word) != end ||
                 end + word_value(word) > top_of(block)))
        context_fault("the memory after this chunk was overwritten", at(block, offset));
    return word;
}

/* The largest of the first holes of a block with no index, or 0.  Says whether there are more. */
static uint32_t largest_in_reach(const struct block *block, bool *has_more)
{
    uint32_t largest = 0, hole = first_hole(block, 0);
    for (int seen = 0; hole && seen < HOLE_ATTEMPTS; seen++, hole = next_hole(block, hole))
        if (!largest || size_at(block, hole) > size_at(block, largest))
            largest = hole;
    *has_more = hole != 0;
    return largest;
}

/* Acts before a hole that could hold the index drops out of a search's reach. */
static void index_if_due(struct block *block)
{
    bool has_more;
    uint32_t home = largest_in_reach(block, &has_more);
    uint32_t size = context_round(block->context, CHUNK_HEADER + index_size(block->size));
    if (!has_more || size_at(block, home) < size)
        return;
    set_header(block, home, hole_take(block, home, size), 0);
    uint32_t hole = first_hole(block, 0);
    block->holes = home | HOLES_INDEXED;
    clear_index(block);
    index_of(block)->notice = block_is_current(block) ? UINT32_MAX : 0;
    for (uint32_t next; hole; hole = next) {
        next = next_hole(block, hole);
        hole_insert(block, hole, size_at(block, hole));
    }
}

/* Tells what follows a freed chunk of it.  If that is a hole, unlists it and returns its size. */
MCXT_FAST uint32_t absorb_hole_after(struct block *block, uint32_t offset, uint32_t end)
{
    uint64_t after = word_after(block, offset, end);
    if (!(after & CHUNK_FREE)) {
        chunk_set_word(at(block, end), after | CHUNK_AFTER_HOLE);
        return 0;
    }
    hole_remove(block, end, word_value(after));
    return word_value(after);
}

bool aset_vacate(struct block *block, uint64_t word, uint32_t offset)
{
    uint32_t start = offset, end = offset + word_value(word);

    /* Even if it ends up inside a larger hole: a second free must find it so. */
    chunk_set_word(at(block, offset), word | CHUNK_FREE);
    if (word & CHUNK_AFTER_HOLE)
        start -= absorb_hole_before(block, offset);
    if (end != top_of(block)) {
        end += absorb_hole_after(block, offset, end);
    } else if (SOURCE_IS_PAGED) {
        index_of(block)->top = start;
        return top_room(block) >= index_of(block)->notice;
    }
    hole_insert(block, start, end - start);
    if (has_index(block))
        return end - start >= index_of(block)->notice;
    index_if_due(block);
    return !block_is_current(block);
}

bool aset_extend(struct block *block, uint32_t offset, size_t size)
{
    uint64_t word = chunk_word(at(block, offset));
    uint32_t end = offset + word_value(word), extra = chunk_size_for(size) - word_value(word);
    if (end == top_of(block)) {
        if (extra > top_room(block))
            return false;
        index_of(block)->top += extra;
    } else {
        uint64_t after = word_after(block, offset, end);
        if (!(after & CHUNK_FREE) || extra > word_value(after))
            return false;
        extra = hole_take(block, end, extra);
    }
    set_header(block, offset, word_value(word) + extra, word & CHUNK_AFTER_HOLE);
    add_live(block, extra);
    return true;
}

void *aset_split(struct block *block, uint32_t offset, size_t size)
{
    uint32_t kept = chunk_size_for(size);
    if (size_at(block, offset) < kept + CHUNK_MIN)
        return NULL;
    return at(block, divide(block, offset, kept));
}

/* One that fits exactly or leaves a hole.  A plain chunk cannot take a remnant: it has a class. */
static uint32_t find_divisible_hole(const struct block *block, uint32_t size)
{
    uint32_t hole = hole_find(block, size), rest = hole ? size_at(block, hole) - size : 0;
    return rest == 0 || rest >= CHUNK_MIN ? hole : hole_find(block, size + CHUNK_MIN);
}

bool aset_open_cursor(struct aset *aset, uint32_t size)
{
    MCXT_ASSERT(aset->next == aset->end);
    struct block *block = aset->base.current;
    uint32_t hole = find_divisible_hole(block, size);
    if (hole) {
        aset->next = hole;
        aset->end = hole + hole_take(block, hole, size_at(block, hole));
    }
    return hole != 0;
}

void aset_close_cursor(struct aset *aset)
{
    uint32_t offset = aset->next, size = aset->end - offset;
    aset->next = aset->end = 0;
    if (size > 0)
        aset_vacate(aset->base.current, word_make(METHOD_ASET, size, offset), offset);
}

static bool is_one_hole(const struct block *block, uint32_t start, uint32_t end)
{
    return start == end ||
           chunk_word(at(block, start)) == word_make(METHOD_ASET | CHUNK_FREE, end - start, start);
}

bool aset_block_is_empty(const struct block *block)
{
    uint32_t first = first_offset(block->context, block->size), index = index_offset(block);
    if (!has_index(block))
        return is_one_hole(block, first, top_of(block));
    return is_one_hole(block, first, index) &&
           is_one_hole(block, index + size_at(block, index), top_of(block));
}

/* Whether the lists are whole, and have just `count` holes. */
static bool lists_hold(const struct block *block, size_t count)
{
    for (uint64_t bins = occupied_bins(block); bins; bins &= bins - 1) {
        unsigned bin = lowest_bit(bins);
        uint32_t hole = bin < bins_needed(block->size) ? first_hole(block, bin) : UINT32_MAX;
        for (uint32_t previous = 0; hole; count--) {
            if (count == 0 || !is_inside(block, hole) ||
                links_of(block, hole)->previous != (previous ^ link_mask(block)))
                return false;
            previous = hole;
            hole = links_of(block, hole)->next ^ link_mask(block);
        }
    }
    return count == 0;
}

static bool is_sound(const struct block *block, uint32_t offset, bool follows_hole)
{
    uint64_t word = chunk_word(at(block, offset));
    uint32_t size = word_value(word);
    return word_method(word) == METHOD_ASET && word_distance(word) == offset && size >= CHUNK_MIN &&
           size % CHUNK_GRANULE == 0 && size <= top_of(block) - offset &&
           follows_hole == ((word & CHUNK_AFTER_HOLE) != 0) &&
           (!(word & CHUNK_FREE) || *footer_before(block, offset + size) == size);
}

#ifdef MCXT_PAGED
/* The top of an older block counts too, or it would hide the holes that are listed after it. */
static bool has_hole_elsewhere(struct mcxt_context *context, const struct batch *batch)
{
    const struct block *block = aset_methods.find_block(context, batch->size, batch->alignment);
    return block && (hole_find(block, room_needed(batch->size, batch->alignment)) ||
                     top_room(block) < top_room(context->current));
}

bool aset_has_hole(struct mcxt_context *context, const struct batch *batch)
{
    return hole_find(context->current, room_needed(batch->size, batch->alignment)) ||
           has_hole_elsewhere(context, batch);
}

/*
 * Any block's hole comes before the current one's top.  Otherwise each large chunk would open a new
 * block, and the smaller ones that follow would fill that instead of their holes.  A hole is worth
 * filling whichever thread's chunks lie round it.
 */
static void aset_fill_batch(struct mcxt_context *context, struct batch *batch)
{
    uint32_t needed = room_needed(batch->size, batch->alignment);
    bool has_hole = hole_find(context->current, needed);
    if (has_hole || (needed <= top_room(context->current) && !has_hole_elsewhere(context, batch)))
        batch_fill_one_by_one(context, batch, aset_alloc_current,
                              batch->follows_another_thread && !has_hole);
}

static bool aset_vacate_paged(struct block *block, uint64_t word, uint32_t offset)
{
    add_live(block, -word_value(word));
    return aset_vacate(block, word, offset);
}

static bool aset_resize(struct block *block, uint32_t offset, size_t size)
{
    if (chunk_size_for(size) > size_at(block, offset))
        return aset_extend(block, offset, size);
    char *rest = aset_split(block, offset, size);
    if (rest)
        aset_vacate_paged(block, chunk_word(rest), (uint32_t)(rest - (char *)block));
    return true;
}

static size_t aset_count_live(const struct block *block)
{
    size_t live = 0, holes = 0;
    uint64_t word = 0;
    for (uint32_t offset = first_offset(block->context, block->size); offset < top_of(block);
         offset += word_value(word)) {
        if (!is_sound(block, offset, word & CHUNK_FREE))
            context_fault("a chunk header was overwritten", at(block, offset));
        word = chunk_word(at(block, offset));
        holes += (word & CHUNK_FREE) != 0;
        live += word & CHUNK_FREE ? 0 : word_value(word);
    }
    if (!lists_hold(block, holes))
        context_fault("a list of free chunks is broken", block);
    return live;
}

static void aset_visit_holes(struct block *block, hole_visitor *visit, void *argument)
{
    uint64_t bins = bins_above(occupied_bins(block), bin_of(BLOCK_UNIT / CHUNK_ALIGNMENT) - 1);
    for (; bins; bins &= bins - 1)
        for (uint32_t hole = first_hole(block, lowest_bit(bins)); hole;
             hole = next_hole(block, hole))
            visit(hole + (uint32_t)sizeof(struct hole_links),
                  hole + size_at(block, hole) - CHUNK_HEADER - (uint32_t)sizeof(hole_footer),
                  argument);
    visit(top_of(block) - CHUNK_HEADER, block->size, argument);
}
#else
static bool is_bookkeeping(const struct block *block, uint32_t offset)
{
    return (has_index(block) && offset == index_offset(block)) ||
           at(block, offset) == (char *)((const struct aset *)block->context)->freelists;
}

static void aset_walk(const struct block *block, struct walk *walk)
{
    const struct aset *aset = (const struct aset *)block->context;
    uint32_t cursor = block_is_current(block) && aset->next < aset->end ? aset->next : 0;
    size_t holes = 0;
    uint64_t word = 0;
    for (uint32_t offset = first_offset(&aset->base, block->size); offset < top_of(block);
         offset += word_value(word)) {
        if (offset == cursor) {
            word = word_make(METHOD_ASET, aset->end - cursor, cursor);
            walk->free_bytes += word_value(word);
            continue;
        }
        if (!is_sound(block, offset, word & CHUNK_FREE))
            return walk->complain(walk, "a chunk header was overwritten", at(block, offset));
        word = chunk_word(at(block, offset));
        holes += (word & CHUNK_FREE) != 0;
        walk->cached_chunks += (word & CHUNK_CACHED) != 0;
        if (word & CHUNK_FREE && offset + word_value(word) == top_of(block))
            walk->free_bytes += word_value(word); /* as a tail that was never cut is */
        else if (word & (CHUNK_FREE | CHUNK_CACHED))
            walk_count_free(walk, word_value(word));
        else if (!is_bookkeeping(block, offset))
            walk_visit(walk, at(block, offset));
    }
    if (!is_inside(block, index_offset(block)) || !lists_hold(block, holes))
        walk->complain(walk, "a list of free chunks is broken", block);
}
#endif

static unsigned list_for(size_t room)
{
    unsigned log2 = highest_bit(room | 1);
    if (log2 < SMALLEST_LISTED_LOG2)
        return room >= CHUNK_MIN && !SOURCE_IS_PAGED ? 1 : LIST_FULL;
    unsigned step = (unsigned)(room >> (log2 - ASET_STEPS_LOG2)) - ASET_STEPS;
    return (unsigned)min_size((log2 - SMALLEST_LISTED_LOG2) * ASET_STEPS + step + 1,
                              ASET_HOLE_LISTS - 1);
}

/* The least room that belongs on the next list. */
static uint32_t room_above(unsigned list)
{
    return (ASET_STEPS + list % ASET_STEPS)
           << (list / ASET_STEPS + SMALLEST_LISTED_LOG2 - ASET_STEPS_LOG2);
}

static unsigned expect_better_than(struct block *block, unsigned list)
{
    uint32_t better = list == LIST_FULL && !SOURCE_IS_PAGED ? 0 : room_above(list);
    if (has_index(block))
        index_of(block)->notice = list == ASET_HOLE_LISTS - 1 ? UINT32_MAX : better;
    return list;
}

static size_t largest_hole(const struct block *block)
{
    if (has_index(block)) {
        size_t floor = bin_floor(highest_bit(occupied_bins(block) | 1)) * CHUNK_ALIGNMENT;
        return floor ? max_size(floor, CHUNK_MIN) : 0;
    }
    bool has_more;
    uint32_t hole = largest_in_reach(block, &has_more);
    return hole ? size_at(block, hole) : 0;
}

static unsigned aset_choose_list(struct block *block)
{
    return expect_better_than(block, list_for(max_size(largest_hole(block), top_room(block))));
}

static bool has_room(const struct block *block, uint32_t size)
{
    if (!SOURCE_IS_PAGED)
        return find_divisible_hole(block, size);
    return size <= top_room(block) || hole_find(block, size);
}

/*
 * The block with the smallest holes that will do.  One that disappoints drops a list, so
 * that no block is tried over and over.
 */
static struct block *aset_find_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    struct block **lists = context_lists(context);
    uint32_t needed = room_needed(size, alignment);
    for (unsigned list = (unsigned)max_size(list_for(needed), 1); list < ASET_HOLE_LISTS; list++) {
        for (unsigned tried = 0; lists[list] && tried < BLOCK_ATTEMPTS; tried++) {
            struct block *block = lists[list];
            if (has_room(block, needed))
                return block;
            block_file_on(block, expect_better_than(block, list - 1));
        }
    }
    return NULL;
}

/* For a block that is about to be current: all of it goes to the cursor, and stays untouched. */
static void aset_format(struct block *block)
{
    block->holes = 0;
    ((struct aset *)block->context)->next = first_offset(block->context, block->size);
    ((struct aset *)block->context)->end = top_of(block);
}

static struct block *aset_new_block(struct mcxt_context *context, size_t size, size_t alignment)
{
    size_t needed = first_offset(context, CHUNK_VALUE_LIMIT) + room_needed(size, alignment);
    struct block *block =
        block_acquire_next(context, needed + (SOURCE_IS_PAGED ? 0 : CHUNK_MIN), 1);
    if (block && SOURCE_IS_PAGED) {
        clear_index(block);
        index_of(block)->top = first_offset(context, block->size);
    } else if (block) {
        aset_format(block);
    }
    return block;
}

static void aset_open_current(struct mcxt_context *context)
{
    if (context->current && has_index(context->current))
        index_of(context->current)->notice = UINT32_MAX;
}

const struct context_methods aset_methods = {
    .list_count = ASET_LISTS,
    .find_block = aset_find_block,
    .new_block = aset_new_block,
    .open_current = aset_open_current,
    .choose_list = aset_choose_list,
#ifdef MCXT_PAGED
    .alloc_current = aset_alloc_current,
    .header_size = CHUNK_HEADER,
    .least_chunk = CHUNK_MIN,
    .fill_batch = aset_fill_batch,
    .find_sparse_block = context_find_half_free_block,
    .inspect = chunk_inspect_header,
    .vacate = aset_vacate_paged,
    .resize = aset_resize,
    .visit_holes = aset_visit_holes,
    .count_live = aset_count_live,
#else
    .name = "aset",
    .context_size = sizeof(struct aset),
    .block_header_size = sizeof(struct block),
    .max_chunk_size = ASET_MAX_CHUNK_SIZE,
    .has_keeper = true,
    .init = aset_init,
    .alloc = aset_alloc,
    .free = aset_free,
    .is_empty = aset_block_is_empty,
    .resize = aset_resize,
    .flush = aset_flush,
    .format = aset_format,
    .walk = aset_walk,
    .check = aset_check,
#endif
};
