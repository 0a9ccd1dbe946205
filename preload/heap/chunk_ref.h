/* The one place that turns a pointer into a live chunk, or stops the program. */
#ifndef MCXT_CHUNK_REF_H
#define MCXT_CHUNK_REF_H

#include "pages/span.h"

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
    const struct context_methods *methods = context_method_table[word_method(word)];
    struct block *block = span_block(span);
    struct chunk_info info = span->word & CHUNK_PACKED ? methods->inspect(block, word, offset)
                                                       : chunk_inspect_header(block, word, offset);
    if (unlikely(info.state != CHUNK_IS_LIVE))
        chunk_misused(info.state, pointer);
    return (struct chunk_ref){methods, block, word, offset, info.usable, info.units};
}

#endif
