/* The public calls that look at and rearrange the tree. */
#include "tree.h"

#include "source.h"

static _Thread_local mcxt_context *current;

void tree_link(mcxt_context *context, mcxt_context *parent)
{
    MCXT_ASSERT(!context->parent && !context->next_sibling && !context->link);
    if (!parent)
        return;
    context->parent = parent;
    context->next_sibling = parent->first_child;
    if (context->next_sibling)
        context->next_sibling->link = &context->next_sibling;
    context->link = &parent->first_child;
    parent->first_child = context;
}

void tree_unlink(mcxt_context *context)
{
    if (!context->parent)
        return;
    MCXT_ASSERT(*context->link == context);
    *context->link = context->next_sibling;
    if (context->next_sibling)
        context->next_sibling->link = context->link;
    context->parent = context->next_sibling = NULL;
    context->link = NULL;
}

/*
 * Whether `context` is `top` or lies below it.  If `top` has no children we need not climb, which
 * keeps it cheap to build a deep tree by moving leaves.
 */
static bool is_within(const mcxt_context *context, const mcxt_context *top)
{
    while (context && context != top && top->first_child)
        context = context->parent;
    return context == top;
}

static bool is_limited(const mcxt_context *context)
{
    return context && context->is_limited;
}

static void inherit_limits(mcxt_context *top)
{
    for (mcxt_context *context = top; context; context = next_in_subtree(context, top))
        context->is_limited =
            is_limited(context->parent) || (context->has_extras && extras_of(context)->limit);
}

void mcxt_set_parent(mcxt_context *context, mcxt_context *parent)
{
    mcxt_context *former = context->parent;
    if (is_within(parent, context))
        context_fault("a context cannot be its own ancestor", context);
    if (parent == former)
        return;
    tree_unlink(context);
    tree_link(context, parent);
    if (is_limited(former) || is_limited(parent)) {
        size_t bytes = mcxt_subtree_bytes(context);
        limits_charge(former, -bytes);
        limits_charge(parent, bytes);
        inherit_limits(context);
    }
}

mcxt_context *mcxt_parent(const mcxt_context *context)
{
    return context->parent;
}

const char *mcxt_name(const mcxt_context *context)
{
    return context->name;
}

const char *mcxt_identifier(const mcxt_context *context)
{
    return context->identifier;
}

void mcxt_set_identifier(mcxt_context *context, const char *identifier)
{
    context->identifier = identifier;
}

mcxt_context *mcxt_current(void)
{
    return current;
}

mcxt_context *mcxt_switch_to(mcxt_context *context)
{
    mcxt_context *former = current;
    current = context;
    return former;
}
