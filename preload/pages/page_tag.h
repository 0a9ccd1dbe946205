/*
 * Changes to a page's tag.  A slab sets and clears it under its shard's lock, and the survey spoils
 * and mends it under its own, so each change is one atomic step on both bytes.
 *
 * A spoiled tag has no size class, so the inline free refuses every pointer into its page.  A wrong
 * phase alone would not do: whatever the phase, some pointer that is not a chunk's fits it.
 */
#ifndef MCXT_PAGE_TAG_H
#define MCXT_PAGE_TAG_H

#include "pages/address_map.h"

/* A true phase is even.  With this bit, the others keep the size class that the page has. */
#define PHASE_SPOILED 1

MCXT_FAST struct page_tag page_tag_load(const struct page_tag *tag)
{
    struct page_tag copy;
    __atomic_load(tag, &copy, __ATOMIC_ACQUIRE);
    return copy;
}

/* If it fails, `seen` is brought up to date. */
static inline bool page_tag_replace(struct page_tag *tag, struct page_tag *seen,
                                    struct page_tag wanted)
{
    return __atomic_compare_exchange(tag, seen, &wanted, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* Whether the tag is spoiled or not.  0 unless the address is on a small slab's tagged page. */
MCXT_FAST unsigned page_size_class(const void *address)
{
    const struct page_tag *tag = address_map_tag(address);
    struct page_tag copy = likely(tag) ? page_tag_load(tag) : (struct page_tag){0};
    return likely(copy.size_class) ? copy.size_class : copy.phase >> 1;
}

MCXT_FAST bool page_is_spoiled(const void *address)
{
    const struct page_tag *tag = address_map_tag(address);
    return tag && page_tag_load(tag).phase & PHASE_SPOILED;
}

static inline struct page_tag page_tag_make(const char *block_start, unsigned size_class)
{
    size_t size = (size_t)size_class * CHUNK_ALIGNMENT;
    size_t phase = size - (uintptr_t)block_start % size;
    return (struct page_tag){(uint8_t)size_class, (uint8_t)(phase / PHASE_UNIT)};
}

/* For a page that has no chunk of the program's, and so no sample. */
static inline void page_tag_set(const char *page, const struct span *span, unsigned size_class)
{
    struct page_tag tag = page_tag_make(span->start, size_class);
    __atomic_store(address_map_tag(page), &tag, __ATOMIC_RELEASE);
}

/* The page stays spoiled if it is, since its chunks may live on in a bump. */
static inline void page_tag_clear(const char *page)
{
    struct page_tag *tag = address_map_tag(page), seen = page_tag_load(tag);
    while (!page_tag_replace(tag, &seen, (struct page_tag){0, seen.phase & PHASE_SPOILED}))
        continue;
}

static inline void page_tag_spoil(const char *address)
{
    struct page_tag *tag = address_map_tag(address), seen = page_tag_load(tag);
    while (!(seen.phase & PHASE_SPOILED) &&
           !page_tag_replace(tag, &seen,
                             (struct page_tag){0, (uint8_t)(seen.size_class << 1 | PHASE_SPOILED)}))
        continue;
}

/* A block clears its tags before it goes, so if the span is no longer right the exchange fails. */
static inline void page_tag_mend(const char *address)
{
    struct page_tag *tag = address_map_tag(address), seen = page_tag_load(tag);
    while (seen.phase & PHASE_SPOILED) {
        unsigned size_class = seen.phase >> 1;
        const struct span *span = size_class ? address_map_get(address) : NULL;
        struct page_tag mended =
            span ? page_tag_make(SHARED_LOAD(span->start), size_class) : (struct page_tag){0};
        if (page_tag_replace(tag, &seen, mended))
            return;
    }
}

#endif
