/*
 * A wrapped chunk lies inside a raw one, and has a header word of its own that leads back to it.
 * That is how a chunk gets a larger alignment, and in a checking build every chunk is wrapped:
 *
 *   | record | padding | word | the bytes asked for | sentinel |
 *
 * Only a checking build has the record, which holds the size and the alignment, and the sentinel.
 * So none of the types knows about checking, and every chunk is covered.
 */
#ifndef MCXT_WRAPPED_H
#define MCXT_WRAPPED_H

#include "annotate.h"
#include "context_plain.h"

/* What the headers say about a pointer from the program, whether it is wrapped or raw. */
struct chunk_view {
    mcxt_context *context;
    char *raw;
    size_t alignment;
    size_t usable;
    bool is_wrapped;
};

/* Room for the record and the word, and for the sentinel. */
#define WRAPPED_PREFIX 16
#define WRAPPED_SUFFIX (IS_CHECKING ? 8 : 0)

/* What a checking build adds to a chunk at its context's own alignment. */
#define WRAPPED_OVERHEAD (IS_CHECKING ? WRAPPED_PREFIX + WRAPPED_SUFFIX : 0)

/* Aborts unless the chunk is live. */
struct chunk_view wrapped_view(const void *chunk);

/*
 * The least distance from a raw chunk to the wrapped one.  The wrapped header records the alignment
 * for when a resize moves the chunk.  One of a fixed size never moves, so if it happens to be
 * aligned already it needs no such header.
 */
MCXT_FAST size_t wrapped_least_distance(const mcxt_context *context)
{
    if (!IS_CHECKING && context_methods(context)->has_fixed_size)
        return 0;
    return WRAPPED_PREFIX;
}

/* The size of the raw chunk that a request needs.  `alignment` is at least the context's. */
MCXT_FAST size_t wrapped_raw_size(const mcxt_context *context, size_t size, size_t alignment)
{
    MCXT_ASSERT(is_power_of_two(alignment) && alignment >= context_alignment(context));
    size_t padding = alignment - context_alignment(context);
    return wrapped_least_distance(context) + padding + size + WRAPPED_SUFFIX;
}

/* Lays out the program's chunk inside a raw one of that size, and returns it. */
void *wrapped_init(mcxt_context *context, char *raw, size_t size, size_t alignment);

/* Resizes a chunk, wrapped or not, within its raw one.  False if that has no room. */
bool wrapped_resize(void *chunk, const struct chunk_view *view, size_t size);

/* Checks the sentinel, and frees the raw chunk. */
void wrapped_free(void *chunk, const struct chunk_view *view);

/* The visitor for a walk in a checking build.  It checks the record, the word and the sentinel. */
size_t wrapped_visit(struct walk *walk, char *raw);

#endif
