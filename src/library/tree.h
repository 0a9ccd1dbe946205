/* Linking contexts into a tree, and going through one. */
#ifndef MCXT_TREE_H
#define MCXT_TREE_H

#include "context_plain.h"

/* Makes a root the first child of `parent`, which may be NULL.  The caller updates limits. */
void tree_link(mcxt_context *context, mcxt_context *parent);

/* Makes a context a root.  The caller updates limits. */
void tree_unlink(mcxt_context *context);

/* The next context of the subtree under `top`, parents before children; or NULL. */
static inline mcxt_context *next_in_subtree(const mcxt_context *context, const mcxt_context *top)
{
    if (context->first_child)
        return context->first_child;
    while (context != top && !context->next_sibling)
        context = context->parent;
    return context == top ? NULL : context->next_sibling;
}

#endif
