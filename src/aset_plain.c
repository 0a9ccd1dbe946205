#include "aset_plain.h"

#include "blocks_plain.h"

_Static_assert(sizeof(struct aset) <= 176, "a program may have thousands of contexts of 1 KiB");

/*
 * The heads of the freelists take 23% of a context of 1 KiB, and many contexts never free.  So they
 * are allocated, as a chunk of the context, only after this many small frees.
 */
#define FREES_BEFORE_FREELISTS 16

/*
 * There is a class for every size up to 144, and then four for each doubling, so a chunk wastes
 * under a fifth of itself.  Those are 16 more than a round number, to leave room for the header.
 */
const uint16_t aset_class_size[ASET_CLASSES] = {
    24,  32,  40,  48,  56,  64,  72,  80,  88,  96,  104, 112, 120, 128,
    136, 144, 176, 208, 240, 272, 336, 400, 464, 528, 656, 784, 912, 1040,
};

#define X4(size_class) size_class, size_class, size_class, size_class
#define X8(size_class) X4(size_class), X4(size_class)
#define X16(size_class) X8(size_class), X8(size_class)

const uint8_t aset_class_of[] = {
    X4(0),  1,      2,      3,      4,       5,       6,       7,       8,      9,
    10,     11,     12,     13,     14,      15,      X4(16),  X4(17),  X4(18), X4(19),
    X8(20), X8(21), X8(22), X8(23), X16(24), X16(25), X16(26), X16(27),
};

_Static_assert(sizeof aset_class_of == ASET_LARGEST_CLASS / CHUNK_GRANULE + 1, "every size");

void *const aset_no_freelists[ASET_CLASSES];

void aset_init(struct mcxt_context *context)
{
    ((struct aset *)context)->freelists = (void **)aset_no_freelists;
}

static bool has_freelists(const struct aset *aset)
{
    return aset->freelists != aset_no_freelists;
}

static uint32_t size_for(const struct aset *aset, size_t size)
{
    if (size > ASET_LARGEST_CLASS - CHUNK_HEADER)
        return context_round(&aset->base, size + CHUNK_HEADER);
    return aset_class_size[aset_class_for(aset, size)];
}

/*
 * Makes a hole of a chunk.  The cursor's range has no header for merging to read, so it goes first.
 */
static void merge(struct block *block, uint32_t offset)
{
    bool is_current = block_is_current(block);
    if (is_current)
        aset_close_cursor((struct aset *)block->context);
    uint64_t word = chunk_word((char *)block + offset) & ~(uint64_t)CHUNK_CACHED;
    bool is_roomier = aset_vacate(block, word, offset);
    if (!is_current && aset_block_is_empty(block))
        blocks_cache_empty(block);
    else if (is_roomier)
        block_file(block);
}

static void merge_chunk(void *chunk)
{
    uint64_t word = chunk_word(chunk);
    merge(chunk_block(chunk, word), word_distance(word));
}

static bool is_cached(const void *chunk, size_t size_class)
{
    uint32_t expected =
        (uint32_t)word_make(METHOD_ASET | CHUNK_CACHED, aset_class_size[size_class], 0);
    return (uintptr_t)chunk % CHUNK_GRANULE == 0 &&
           ((uint32_t)chunk_word(chunk) & ~(uint32_t)CHUNK_AFTER_HOLE) == expected;
}

/* Whether at least `bytes` are cached.  It stops counting there, so long lists cost nothing. */
static bool has_cached(const struct aset *aset, size_t bytes)
{
    size_t sum = 0;
    for (size_t size_class = 0; has_freelists(aset) && size_class < ASET_CLASSES; size_class++)
        for (void *chunk = aset->freelists[size_class]; chunk; chunk = *(freelist_link *)chunk)
            if ((sum += aset_class_size[size_class]) >= bytes)
                return true;
    return false;
}

static void merge_cached(struct aset *aset)
{
    for (size_t size_class = 0; size_class < ASET_CLASSES; size_class++) {
        for (void *chunk; (chunk = aset->freelists[size_class]);) {
            if (!is_cached(chunk, size_class))
                context_fault("freed memory was overwritten", chunk);
            aset->freelists[size_class] = *(freelist_link *)chunk;
            merge_chunk(chunk);
        }
    }
}

/* Points the cursor at a hole with room for `size` bytes, in any block that has one. */
static bool open_any_hole(struct aset *aset, uint32_t size)
{
    if (aset_open_cursor(aset, size))
        return true;
    struct block *block = aset_methods.find_block(&aset->base, size - CHUNK_HEADER, CHUNK_GRANULE);
    if (!block)
        return false;
    struct block *previous = context_switch_block(&aset->base, block);
    if (aset_block_is_empty(previous))
        blocks_cache_empty(previous);
    return aset_open_cursor(aset, size);
}

static bool merge_and_open_hole(struct aset *aset, uint32_t size, size_t least_cached)
{
    if (!has_cached(aset, least_cached))
        return false;
    merge_cached(aset);
    return open_any_hole(aset, size);
}

/*
 * Finds the cursor a new range.  Merging a few cached chunks would only take them from the classes
 * that are using them.  So we merge if they add up to half of the block that this might save, and
 * otherwise only if the source refuses that block.
 */
static bool move_cursor(struct aset *aset, uint32_t size)
{
    aset_close_cursor(aset);
    if (open_any_hole(aset, size) ||
        merge_and_open_hole(aset, size, context_next_block_size(&aset->base, 0) / 2) ||
        blocks_grow(&aset->base, size - CHUNK_HEADER))
        return true;
    return has_cached(aset, 1) &&
           (merge_and_open_hole(aset, size, 1) || blocks_grow(&aset->base, size - CHUNK_HEADER));
}

static void *cut(struct aset *aset, uint32_t size)
{
    bool fits = aset_can_cut(aset, size) || aset->next + size == aset->end;
    return fits || move_cursor(aset, size) ? aset_cut(aset, size) : NULL;
}

static void create_freelists(struct aset *aset)
{
    void **heads = cut(aset, size_for(aset, sizeof aset_no_freelists));
    aset->direct_frees = 0;
    if (!heads)
        return;
    for (size_t size_class = 0; size_class < ASET_CLASSES; size_class++)
        SHARED_STORE(heads[size_class], NULL); /* not by memset(), which a sanitizer would watch */
    aset->freelists = heads;
}

/* The freelists are created here and not in a free, because a free must never need memory. */
void *aset_alloc(struct mcxt_context *context, size_t size)
{
    struct aset *aset = (struct aset *)context;
    void *chunk = aset_alloc_fast(aset, size);
    if (!chunk)
        chunk = cut(aset, size_for(aset, size));
    if (chunk && !has_freelists(aset) && aset->direct_frees >= FREES_BEFORE_FREELISTS)
        create_freelists(aset);
    return chunk;
}

void aset_free(struct block *block, void *chunk, uint64_t word)
{
    struct aset *aset = (struct aset *)block->context;
    if (aset_free_fast(aset, chunk, word))
        return;
    uint32_t offset = word_distance(word), size = word_value(word);
    bool is_last_cut =
        block_is_current(block) && offset + size == aset->next && aset->next < aset->end;
    if (size > ASET_LARGEST_CLASS && is_last_cut && !(word & CHUNK_AFTER_HOLE)) {
        /* It ends where the cursor starts, so moving the cursor back frees it. */
        chunk_set_word(chunk, word | CHUNK_FREE);
        aset->next = offset;
        return;
    }
    aset->direct_frees += size <= ASET_LARGEST_CLASS && aset->direct_frees < FREES_BEFORE_FREELISTS;
    merge(block, offset);
}

bool aset_resize(struct block *block, uint64_t word, size_t size)
{
    if (size > block->context->chunk_limit)
        return false;
    struct aset *aset = (struct aset *)block->context;
    uint32_t offset = word_distance(word), old_size = word_value(word);
    uint32_t new_size = size_for(aset, size);
    if (min_size(old_size, new_size) <= ASET_LARGEST_CLASS)
        return new_size == old_size;
    if (new_size > old_size) {
        if (block_is_current(block))
            aset_close_cursor(aset);
        return aset_extend(block, offset, new_size - CHUNK_HEADER);
    }
    void *rest = aset_split(block, offset, new_size - CHUNK_HEADER);
    if (rest)
        merge_chunk(rest);
    return true;
}

/* Also frees the heads of the freelists, which would keep their block from being empty. */
void aset_flush(struct mcxt_context *context)
{
    struct aset *aset = (struct aset *)context;
    aset_close_cursor(aset);
    if (!has_freelists(aset))
        return;
    merge_cached(aset);
    void *heads = aset->freelists;
    aset->freelists = (void **)aset_no_freelists;
    merge_chunk(heads);
}

static bool lies_in(const struct block *block, const void *chunk)
{
    return (uintptr_t)chunk - (uintptr_t)(block + 1) <
           block->size - min_size(block->size, sizeof *block);
}

/* A corrupt link may point anywhere, so it is followed only if it leads into one of our blocks. */
static const struct block *find_block_with(const struct aset *aset, const void *chunk)
{
    if (lies_in(aset->base.current, chunk))
        return aset->base.current;
    for (unsigned list = 0; list < ASET_HOLE_LISTS; list++)
        for (const struct block *block = aset->lists[list]; block; block = block->next)
            if (lies_in(block, chunk))
                return block;
    return NULL;
}

/* Whether the freelists are intact, and hold exactly `count` chunks. */
static bool freelists_hold(const struct aset *aset, size_t count)
{
    const struct block *block = aset->base.current;
    for (size_t size_class = 0; size_class < ASET_CLASSES; size_class++) {
        for (void *chunk = aset->freelists[size_class]; chunk;
             chunk = *(freelist_link *)chunk, count--) {
            if (!lies_in(block, chunk))
                block = find_block_with(aset, chunk);
            if (count == 0 || !block || !is_cached(chunk, size_class))
                return false;
        }
    }
    return count == 0;
}

void aset_check(const struct mcxt_context *context, struct walk *walk)
{
    if (!freelists_hold((const struct aset *)context, walk->cached_chunks))
        walk->complain(walk, "a list of free chunks is broken", context);
}
