/* The public calls that reset and delete.  None recurses: a tree can be deeper than the stack. */
#include "annotate.h"
#include "raw.h"
#include "source.h"
#include "tree.h"
#include "walk.h"

void mcxt_on_reset(mcxt_context *context, mcxt_callback *callback)
{
    callback->next = context->callbacks;
    context->callbacks = callback;
}

/* The callback leaves the list first, so that it runs only once even if it throws or longjmps. */
static void run_newest_callback(mcxt_context *context)
{
    mcxt_callback *callback = context->callbacks;
    context->callbacks = callback->next;
    callback->function(callback->argument);
}

static void free_chunks(mcxt_context *context)
{
    if (IS_CHECKING)
        walk_check(context);
    context->identifier = NULL;
    annotate_context_reset(context);
    annotate_ignore_begin();
    raw_reset(context);
    annotate_ignore_end();
}

static void delete_leaf(mcxt_context *context)
{
    MCXT_ASSERT(!context->first_child && !context->callbacks);
    free_chunks(context);
    mcxt_context *parent = context->parent;
    if (mcxt_current() == context)
        mcxt_switch_to(parent);
    tree_unlink(context);

    /* The mcxt_source lies in the memory that we are about to release, so use a copy. */
    const mcxt_source *source = source_of(context);
    mcxt_source copy = source ? *source : (mcxt_source){0};
    size_t size = context_allocation_size(context);
    annotate_context_deleted(context);
    annotate_undefined(context, size);
    source_release_to(source ? &copy : NULL, parent, context, size);
}

/* A callback may change the tree, so the loop reads the links again after each one. */
void mcxt_delete_children(mcxt_context *top)
{
    for (mcxt_context *context = top; top->first_child;) {
        if (context->first_child) {
            context = context->first_child;
        } else if (context->callbacks) {
            run_newest_callback(context);
        } else {
            mcxt_context *parent = context->parent;
            delete_leaf(context);
            context = parent;
        }
    }
}

static void delete_children_and_call_back(mcxt_context *context)
{
    for (mcxt_delete_children(context); context->callbacks; mcxt_delete_children(context))
        run_newest_callback(context);
}

void mcxt_reset(mcxt_context *context)
{
    delete_children_and_call_back(context);
    free_chunks(context);
}

void mcxt_delete(mcxt_context *context)
{
    if (!context)
        return;
    delete_children_and_call_back(context);
    delete_leaf(context);
}

void mcxt_reset_only(mcxt_context *context)
{
    while (context->callbacks)
        run_newest_callback(context);
    free_chunks(context);
}

static mcxt_context *first_leaf(mcxt_context *context)
{
    while (context->first_child)
        context = context->first_child;
    return context;
}

void mcxt_reset_children(mcxt_context *top)
{
    for (mcxt_context *context = first_leaf(top); context != top;) {
        mcxt_reset_only(context);
        context = context->next_sibling ? first_leaf(context->next_sibling) : context->parent;
    }
}

void mcxt_trim(mcxt_context *context)
{
    annotate_ignore_begin();
    raw_trim(context);
    annotate_ignore_end();
}
