/*
 * aset, over a plain source: what it adds to aset.c.
 *
 * Merging a chunk with its neighbours on every free takes several times as long as pushing it on a
 * list, and gains nothing where no page can be given back.  So a plain aset has two shortcuts:
 *
 *   - The cursor, from `next` to `end`, takes a whole hole at a time, and chunks are cut from it.
 *   - A small request is rounded up to a size class.  When the chunk is freed, it is cached on the
 *     freelist of that class.
 *
 * To the block, the cursor's range and the cached chunks look live.  Cached chunks are merged
 * before the context grows, if there are enough, so memory freed in one size can serve another.
 */
#ifndef MCXT_ASET_PLAIN_H
#define MCXT_ASET_PLAIN_H

#include "aset.h"

/* Above this size a dedicated block is as cheap as splitting and merging. */
#define ASET_MAX_CHUNK_SIZE (8 * KIB)

/* The size of a class includes the header.  The largest holds 1 KiB at either alignment. */
#define ASET_LARGEST_CLASS 1040U
#define ASET_CLASSES 28

/* A chunk's class, indexed by its size in granules; and each class's size. */
extern __attribute__((visibility("hidden"))) const uint8_t aset_class_of[];
extern __attribute__((visibility("hidden"))) const uint16_t aset_class_size[ASET_CLASSES];

/* Empty freelists, for a context that has none yet, so that allocating needs no test. */
extern __attribute__((visibility("hidden"))) void *const aset_no_freelists[ASET_CLASSES];

typedef void *__attribute__((may_alias)) freelist_link;

MCXT_FAST size_t aset_class_for(const struct aset *aset, size_t size)
{
    return aset_class_of[context_round(&aset->base, max_size(size + CHUNK_HEADER, CHUNK_MIN)) /
                         CHUNK_GRANULE];
}

/* A cut must leave enough for a hole, or nothing.  Only the slow path looks for an exact fit. */
MCXT_FAST bool aset_can_cut(const struct aset *aset, uint32_t size)
{
    return aset->next + size + CHUNK_MIN <= aset->end;
}

MCXT_FAST void *aset_cut(struct aset *aset, uint32_t size)
{
    uint32_t offset = aset->next;
    MCXT_ASSERT(aset_can_cut(aset, size) || offset + size == aset->end);
    char *chunk = (char *)aset->base.current + offset;
    aset->next = offset + size;
    chunk_set_word(chunk, word_make(METHOD_ASET, size, offset));
    return not_null(chunk);
}

/* A small chunk from a freelist or the cursor, or NULL if that takes more work. */
MCXT_FAST void *aset_alloc_fast(struct aset *aset, size_t size)
{
    if (unlikely(size > ASET_LARGEST_CLASS - CHUNK_HEADER))
        return NULL;
    size_t size_class = aset_class_for(aset, size);
    void *chunk = aset->freelists[size_class];
    if (chunk) {
        aset->freelists[size_class] = *(freelist_link *)chunk;
        chunk_set_word(chunk, chunk_word(chunk) & ~(uint64_t)CHUNK_CACHED);
        return chunk;
    }
    return likely(aset_can_cut(aset, aset_class_size[size_class]))
               ? aset_cut(aset, aset_class_size[size_class])
               : NULL;
}

/* Caches a live chunk.  False if it is too large, or the context has no freelists yet. */
MCXT_FAST bool aset_free_fast(struct aset *aset, void *chunk, uint64_t word)
{
    void **freelists = aset->freelists;
    if (unlikely(word_value(word) > ASET_LARGEST_CLASS || freelists == aset_no_freelists))
        return false;
    void **first = &freelists[aset_class_of[word_value(word) / CHUNK_GRANULE]];
    MCXT_ASSERT(word_method(word) == METHOD_ASET && !(word & (CHUNK_FREE | CHUNK_CACHED)));
    chunk_set_word(chunk, word | CHUNK_CACHED);
    *(freelist_link *)chunk = *first;
    *first = chunk;
    return true;
}

/* Methods: see struct context_methods. */
void aset_init(struct mcxt_context *context);
void *aset_alloc(struct mcxt_context *context, size_t size);
void aset_free(struct block *block, void *chunk, uint64_t word);
bool aset_resize(struct block *block, uint64_t word, size_t size);
void aset_flush(struct mcxt_context *context);
void aset_check(const struct mcxt_context *context, struct walk *walk);

#endif
