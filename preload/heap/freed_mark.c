#include "heap/freed_mark.h"

#include "heap/size_class.h"
#include "pages/page_tag.h"

_Static_assert(SMALL_MAX / PHASE_UNIT <= UINT8_MAX, "a phase fits in a tag");

uint64_t freed_mark_secret;

/* The end of the last chunk counts as one, since the tag would let it pass for a chunk. */
static char *first_chunk_in(const struct span *span, uint32_t offset)
{
    uint32_t stride = word_value(span->word), phase = offset % stride;
    return span->start + offset + (phase ? stride - phase : 0);
}

static void tag_page(const struct span *span, uint32_t offset)
{
    uint32_t stride = word_value(span->word);
    char *page = span->start + offset;
    uint64_t secret = freed_mark_secret;
    for (char *chunk = first_chunk_in(span, offset); chunk < page + BLOCK_UNIT; chunk += stride)
        set_freed_mark_with(chunk, secret);
    page_tag_set(page, span, (unsigned)small_class(stride));
}

static void untag_page(const struct span *span, uint32_t offset, bool has_live_chunks)
{
    uint32_t stride = word_value(span->word);
    char *page = span->start + offset;
    page_tag_clear(page);
    for (char *chunk = first_chunk_in(span, offset); chunk < page + BLOCK_UNIT; chunk += stride)
        if (!has_live_chunks ||
            slab_inspect(span_block(span), span->word, (uint32_t)(chunk - span->start)).state !=
                CHUNK_IS_LIVE)
            clear_freed_mark(chunk);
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
        untag_page(span, lowest_bit(left) * BLOCK_UNIT, false);
    span->tagged_pages &= ~pages;
}

void freed_marks_untag_live_block(struct span *span)
{
    for (unsigned left = span->tagged_pages; left; left &= left - 1)
        untag_page(span, lowest_bit(left) * BLOCK_UNIT, true);
    span->tagged_pages = 0;
}
