/*
 * The layout of a context over a plain source.  It is one allocation, of up to three parts:
 *
 *   | the type's struct | the extras, if it needs any | the keeper, if its type has one |
 *
 * The keeper is the first block, which a reset keeps.  The context has no pointer to the extras or
 * to the keeper: their places follow from the size of the type's struct.
 */
#ifndef MCXT_CONTEXT_PLAIN_H
#define MCXT_CONTEXT_PLAIN_H

#include "context.h"
#include "mcxt.h"

/* Above this size a dedicated block is as cheap, and it is released as soon as it is freed. */
#define DEFAULT_MAX_CHUNK_SIZE (64 * KIB)

_Static_assert(sizeof(struct block) <= 32, "a block of 1 KiB loses little to its header");

/* The options that most contexts do not use, and so need not have room for. */
struct extras {
    mcxt_source source; /* all NULL for malloc */
    mcxt_failure_handler *on_failure;
    void *failure_argument;
    size_t limit;   /* 0 for none.  Otherwise this context and its descendants have `is_limited` */
    size_t charged; /* the bytes that they hold, counted only if there is a limit */
};

/* The size of the type's struct and the extras, with the padding that a keeper needs. */
static inline size_t context_header_size(const struct context_methods *methods, bool has_extras)
{
    size_t size = methods->context_size + (has_extras ? sizeof(struct extras) : 0);
    return methods->has_keeper ? align_up(size, CHUNK_ALIGNMENT) : size;
}

/* NULL if it has none. */
static inline struct extras *extras_of(const mcxt_context *context)
{
    if (!context->has_extras)
        return NULL;
    return (struct extras *)((char *)context + context_methods(context)->context_size);
}

/* NULL if it has none. */
static inline struct block *keeper_of(const mcxt_context *context)
{
    const struct context_methods *methods = context_methods(context);
    if (!methods->has_keeper)
        return NULL;
    return (struct block *)((char *)context + context_header_size(methods, context->has_extras));
}

/* The size of all three parts. */
static inline size_t context_allocation_size(const mcxt_context *context)
{
    const struct block *keeper = keeper_of(context);
    return context_header_size(context_methods(context), context->has_extras) +
           (keeper ? keeper->size : 0);
}

/* False if its chunks have no header, and so last until a reset. */
static inline bool context_can_free(const mcxt_context *context)
{
    return context_methods(context)->free != NULL;
}

/* The block of a chunk whose header is `word`. */
MCXT_FAST struct block *chunk_block(const void *chunk, uint64_t word)
{
    return (struct block *)((const char *)chunk - word_distance(word));
}

#endif
