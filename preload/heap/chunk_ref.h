/* The one place that turns a pointer into a live chunk, or stops the program. */
#ifndef MCXT_CHUNK_REF_H
#define MCXT_CHUNK_REF_H

#include "bump_packed.h"
#include "pages/span.h"
#include "process.h"
#include "slab_packed.h"

struct chunk_ref {
    const struct context_methods *methods;
    struct block *block;
    uint64_t word;
    uint32_t offset;
    uint32_t usable;
    uint32_t units;
};

MCXT_COLD _Noreturn void chunk_misused(enum chunk_state state, const void *pointer);

MCXT_FAST bool span_is_block(const struct span *span)
{
    return context_method_table[word_method(span->word)] != NULL;
}

/*
 * A chunk that waits on a shelf or a remote list is parked: the program has freed it, but it
 * is still live to its block.  Its first word holds a link under a secret mask, which a stray
 * write cannot imitate.  On a shelf the link is 0; on a remote list it is one more than the
 * next chunk's offset.
 */
typedef uint64_t __attribute__((may_alias)) park_word;

MCXT_FAST uint64_t chunk_park_link(const void *chunk)
{
    return *(const park_word *)chunk ^ process.secret ^ (uintptr_t)chunk;
}

MCXT_FAST void chunk_park(void *chunk, uint32_t link)
{
    *(park_word *)chunk = process.secret ^ (uintptr_t)chunk ^ link;
}

MCXT_FAST void chunk_unpark(void *chunk)
{
    *(park_word *)chunk = 0;
}

/* One word in 2^64 of the program's own data looks like this. */
MCXT_FAST bool chunk_is_shelved(const void *chunk)
{
    return chunk_park_link(chunk) == 0;
}

/* But one in 2^45 looks like this, which a fleet would meet: confirm before blaming anyone. */
MCXT_FAST bool chunk_seems_remote(const void *chunk)
{
    return chunk_park_link(chunk) - 1 < SPAN_MAX_BLOCK;
}

MCXT_FAST struct chunk_info inspect_by_method(const struct span *span, uint64_t word,
                                              uint32_t offset)
{
    const struct block *block = span_block(span);
    if (!(span->word & CHUNK_PACKED))
        return chunk_inspect_header(block, word, offset);
    if (word_method(word) == METHOD_SLAB)
        return slab_inspect_packed((const struct packed_slab_block *)block, word, offset);
    return bump_inspect_packed((const struct packed_bump_block *)block, offset);
}

/* For a pointer into a block.  Only reads, so it needs no lock. */
MCXT_FAST struct chunk_ref chunk_identify(const struct span *span, const void *pointer)
{
    uint32_t offset = (uint32_t)((const char *)pointer - span->start);
    uint64_t word = span->word;
    if (!(word & CHUNK_PACKED)) {
        if (unlikely(offset == 0 || offset % CHUNK_ALIGNMENT != 0))
            chunk_misused(CHUNK_IS_INVALID, pointer);
        word = chunk_word(pointer);
        if (unlikely(word_method(word) != word_method(span->word)))
            chunk_misused(CHUNK_IS_INVALID, pointer);
    }
    struct chunk_info info = inspect_by_method(span, word, offset);
    if (unlikely(info.state != CHUNK_IS_LIVE))
        chunk_misused(info.state, pointer);
    return (struct chunk_ref){context_method_table[word_method(word)],
                              span_block(span),
                              word,
                              offset,
                              info.usable,
                              info.units};
}

/* The same for a chunk that the program is giving up, and so cannot be writing to. */
MCXT_FAST struct chunk_ref chunk_accept(const struct span *span, const void *pointer)
{
    struct chunk_ref chunk = chunk_identify(span, pointer);
    if (unlikely(chunk_is_shelved(pointer)))
        chunk_misused(CHUNK_IS_FREE, pointer);
    return chunk;
}

#endif
