/*
 * How a double free is seen without a lock.
 *
 * A chunk in a thread's cache is still live to its block, so it says for itself that it has been
 * freed: its first word is its address under a secret mask.  Nothing is ever reached through that
 * word, so a write after free cannot steer malloc.  It is cleared when the chunk is handed out.
 *
 * Invariant: if a page has a tag in the address map, every chunk that starts in it is either the
 * program's or has the mark, even one that is vacant in its block.  So the inline free can trust
 * the tag and the mark, and need not look at the block.
 *
 * No mark is left anywhere else.  The program would get it among the unset bytes of a larger chunk,
 * and might copy it back to the address that it stands for.
 */
#ifndef MCXT_FREED_MARK_H
#define MCXT_FREED_MARK_H

#include "heap/block.h"

typedef uint64_t __attribute__((may_alias)) mark_word;

extern MCXT_HIDDEN uint64_t freed_mark_secret;

MCXT_FAST uint64_t freed_mark_of(const void *chunk)
{
    return freed_mark_secret ^ (uintptr_t)chunk;
}

MCXT_FAST bool has_freed_mark(const void *chunk)
{
    return *(const mark_word *)chunk == freed_mark_of(chunk);
}

/* For a loop, in which the compiler would read the secret again after each mark. */
MCXT_FAST void set_freed_mark_with(void *chunk, uint64_t secret)
{
    *(mark_word *)chunk = secret ^ (uintptr_t)chunk;
}

MCXT_FAST void set_freed_mark(void *chunk)
{
    set_freed_mark_with(chunk, freed_mark_secret);
}

MCXT_FAST void *clear_freed_mark(void *chunk)
{
    *(mark_word *)chunk = 0;
    return chunk;
}

/* As block_usable_size(), for a chunk that the program is giving up, and so is not writing to. */
MCXT_FAST size_t block_accept(const struct span *span, const void *pointer)
{
    size_t usable = block_usable_size(span, pointer);
    if (unlikely(has_freed_mark(pointer)))
        chunk_misused(CHUNK_IS_FREE, pointer);
    return usable;
}

/* A short cut through that for an aset's chunk.  0 if the pointer needs a closer look. */
MCXT_FAST size_t aset_accept(const struct span *span, const void *pointer)
{
    if (unlikely(!span || !span_is_aset(span)))
        return 0;
    struct chunk_info info = block_inspect_as(span, ASET_WORD, pointer);
    return likely(info.state == CHUNK_IS_LIVE && !has_freed_mark(pointer)) ? info.usable : 0;
}

/*
 * Both take a bit for each page of a small slab's block, and need its shard's lock.  No chunk that
 * starts in a page without a tag may be the program's.
 */
void freed_marks_tag_pages(struct span *span, unsigned pages);
void freed_marks_untag_pages(struct span *span, unsigned pages);

/* For a block that is to stop being a slab's, and whose chunks may be the program's. */
void freed_marks_untag_live_block(struct span *span);

#endif
