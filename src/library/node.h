/*
 * A context as the library lays it out, in one piece from its source:
 *
 *   | the type's struct | extras, if it has any | the keeper, unless it is a slab |
 *
 * The keeper is the first block, which a reset keeps.  Nothing points to either part, since
 * their places follow from the type.
 */
#ifndef MCXT_NODE_H
#define MCXT_NODE_H

#include "aset.h"
#include "bump_plain.h"
#include "generation.h"
#include "mcxt.h"
#include "slab_plain.h"

#define ASET_SIZE sizeof(struct aset)
#define GENERATION_SIZE sizeof(struct generation)
#define SLAB_SIZE sizeof(struct slab)
#define BUMP_SIZE sizeof(struct bump)

/* A program may have thousands of contexts, each with a keeper of 1 KiB. */
_Static_assert(ASET_SIZE <= 176 && GENERATION_SIZE <= 112 && SLAB_SIZE <= 120 && BUMP_SIZE <= 96,
               "the contexts stay small");
_Static_assert(sizeof(struct block) <= 32 && sizeof(struct generation_block) <= 40 &&
                   sizeof(struct slab_block) <= 40 && BUMP_PLAIN_HEADER <= 24,
               "and so do their blocks' headers");

/* What most contexts do without. */
struct extras {
    mcxt_source source; /* all NULL for malloc */
    mcxt_failure_handler *on_failure;
    void *failure_argument;
    size_t limit;   /* or 0.  This context and all below it are `is_limited` */
    size_t charged; /* what they hold, while there is a limit */
};

static inline size_t type_size(enum method_id method)
{
    static const uint8_t sizes[METHOD_LIMIT] = {[METHOD_ASET] = ASET_SIZE,
                                                [METHOD_GENERATION] = GENERATION_SIZE,
                                                [METHOD_SLAB] = SLAB_SIZE,
                                                [METHOD_BUMP] = BUMP_SIZE};
    return sizes[method];
}

/* All before the keeper. */
static inline size_t head_size(enum method_id method, bool has_extras)
{
    size_t size = type_size(method) + (has_extras ? sizeof(struct extras) : 0);
    return method == METHOD_SLAB ? size : align_up(size, CHUNK_ALIGNMENT);
}

static inline struct extras *extras_of(const mcxt_context *context)
{
    char *after = (char *)context + type_size(context->method);
    return context->has_extras ? (struct extras *)after : NULL;
}

static inline struct block *keeper_of(const mcxt_context *context)
{
    char *after = (char *)context + head_size(context->method, context->has_extras);
    return context->method == METHOD_SLAB ? NULL : (struct block *)after;
}

/* Of the part of a block that all types share. */
static inline size_t block_header_size(const mcxt_context *context)
{
    return context_blocks_have_link(context) ? sizeof(struct block) : BUMP_PLAIN_HEADER;
}

/* The whole piece. */
static inline size_t node_size(const mcxt_context *context)
{
    const struct block *keeper = keeper_of(context);
    return head_size(context->method, context->has_extras) + (keeper ? keeper->size : 0);
}

/* The next context of the subtree under `top`, parents before children; or NULL. */
static inline mcxt_context *next_in_subtree(const mcxt_context *context, const mcxt_context *top)
{
    if (context->first_child)
        return context->first_child;
    while (context != top && !context->next_sibling)
        context = context->parent;
    return context == top ? NULL : context->next_sibling;
}

/* Makes `context`, which is a root, the first child of `parent`, which may be NULL. */
void node_link(mcxt_context *context, mcxt_context *parent);

/* Makes it a root.  Neither call looks at limits. */
void node_unlink(mcxt_context *context);

#endif
