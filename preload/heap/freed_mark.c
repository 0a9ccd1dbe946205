#include "heap/freed_mark.h"

#include "heap/size_class.h"

_Static_assert(SMALL_MAX / PHASE_UNIT <= UINT8_MAX, "a phase fits in a tag");

uint64_t freed_mark_secret;

static void set_tag(const char *page, size_t size_class, size_t phase)
{
    struct page_tag *tag = address_map_tag(page);
    SHARED_STORE(tag->phase, (uint8_t)(phase / PHASE_UNIT));
    SHARED_STORE(tag->size_class, (uint8_t)size_class);
}

/* The end of the last chunk gets a mark too, since the tag would let it pass for a chunk. */
static void tag_page(const struct span *span, uint32_t offset)
{
    uint32_t stride = word_value(span->word), phase = offset % stride;
    char *page = span->start + offset;
    uint64_t secret = freed_mark_secret;
    for (char *chunk = page + (phase ? stride - phase : 0); chunk < page + BLOCK_UNIT;
         chunk += stride)
        *(mark_word *)chunk = secret ^ (uintptr_t)chunk;
    set_tag(page, small_class(stride), phase);
}

void freed_marks_tag_pages(struct span *span, unsigned pages)
{
    for (unsigned left = pages & ~span->tagged_pages; left; left &= left - 1)
        tag_page(span, lowest_bit(left) * BLOCK_UNIT);
    span->tagged_pages |= pages;
}

void freed_marks_untag_pages(struct span *span, unsigned pages)
{
    for (unsigned left = pages & span->tagged_pages; left; left &= left - 1)
        set_tag(span->start + (size_t)lowest_bit(left) * BLOCK_UNIT, 0, 0);
    span->tagged_pages &= ~pages;
}
