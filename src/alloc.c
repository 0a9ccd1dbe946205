/* The public calls that work on chunks. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aset.h"
#include "dedicated.h"
#include "slab.h"

/* A chunk over this fraction of the largest block would waste too much of one's tail. */
#define CHUNK_LIMIT_DIVISOR 8

void context_fault(const char *fault, const void *address)
{
    (void)fprintf(stderr, "mcxt: %s: %p\n", fault, address);
    abort();
}

static struct block *block_of(const void *chunk, uint64_t word)
{
    enum method_id method = word_method(word);
    if (method != METHOD_DEDICATED && !context_method_table[method])
        context_fault("invalid pointer", chunk);
    return (struct block *)((const char *)chunk - word_distance(word));
}

static struct chunk_info inspect_live(const void *chunk, uint64_t word)
{
    const struct block *block = block_of(chunk, word);
    struct chunk_info info =
        context_method_table[word_method(word)]->inspect(block, word, word_distance(word));
    if (info.state != CHUNK_IS_LIVE)
        context_fault(info.state == CHUNK_IS_FREE ? "chunk is already free" : "invalid pointer",
                      chunk);
    return info;
}

static bool needs_dedicated_block(const mcxt_context *context, size_t size)
{
    return context->method != METHOD_SLAB &&
           size > ((size_t)1 << context->max_block_log2) / CHUNK_LIMIT_DIVISOR;
}

static void *alloc_from_another_block(mcxt_context *context, size_t size)
{
    const struct context_methods *methods = context_methods(context);
    struct block *block = methods->find_block(context, size, CHUNK_ALIGNMENT);
    if (!block)
        block = methods->new_block(context, size, CHUNK_ALIGNMENT);
    if (!block)
        return NULL;
    struct block *retired = context_switch_block(context, block);
    if (retired && block_live(retired) == 0)
        block_release(retired);
    return methods->carve(context, size, CHUNK_ALIGNMENT);
}

void *mcxt_alloc(mcxt_context *context, size_t size)
{
    if (context->method == METHOD_SLAB && size > slab_chunk_size((struct slab *)context)) {
        errno = EINVAL;
        return NULL;
    }
    void *chunk;
    if (needs_dedicated_block(context, size)) {
        chunk = dedicated_alloc(context, size);
    } else {
        chunk = context_methods(context)->carve(context, size, CHUNK_ALIGNMENT);
        if (!chunk)
            chunk = alloc_from_another_block(context, size);
    }
    if (!chunk)
        errno = ENOMEM;
    return chunk;
}

void mcxt_free(void *chunk)
{
    if (!chunk)
        return;
    uint64_t word = chunk_word(chunk);
    struct block *block = block_of(chunk, word);
    if (word_method(word) == METHOD_DEDICATED) {
        dedicated_release(block);
        return;
    }
    uint32_t live = block_live(block) - inspect_live(chunk, word).units;
    bool refile = context_method_table[word_method(word)]->vacate(block, word, word_distance(word));
    block_set_live(block, live);
    if (live == 0 && !block_is_current(block))
        block_release(block);
    else if (refile)
        block_file(block);
}

static bool resize_in_place(void *chunk, size_t usable, size_t size)
{
    uint64_t word = chunk_word(chunk);
    struct block *block = block_of(chunk, word);
    if (word_method(word) == METHOD_DEDICATED)
        return size <= usable && size >= usable / 2;
    if (word_method(word) != METHOD_ASET || needs_dedicated_block(block->context, size))
        return size <= usable;
    if (size > usable)
        return aset_extend(block, word_distance(word), size);
    mcxt_free(aset_split(block, word_distance(word), size));
    return true;
}

void *mcxt_realloc(void *chunk, size_t size)
{
    size_t usable = mcxt_usable_size(chunk);
    if (resize_in_place(chunk, usable, size))
        return chunk;
    void *moved = mcxt_alloc(mcxt_context_of(chunk), size);
    if (moved) {
        memcpy(moved, chunk, min_size(usable, size));
        mcxt_free(chunk);
    }
    return moved;
}

mcxt_context *mcxt_context_of(const void *chunk)
{
    return block_of(chunk, chunk_word(chunk))->context;
}

size_t mcxt_usable_size(const void *chunk)
{
    uint64_t word = chunk_word(chunk);
    if (word_method(word) == METHOD_DEDICATED)
        return dedicated_usable_size(block_of(chunk, word));
    return inspect_live(chunk, word).usable;
}
