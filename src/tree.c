/* The public calls that make, reset and delete contexts. */
#include <errno.h>
#include <stdlib.h>

#include "aset.h"
#include "bump.h"
#include "dedicated.h"
#include "generation.h"
#include "slab.h"

#define MIN_BLOCK (8 * KIB)
#define MAX_BLOCK (1 * MIB)
#define MAX_SLAB_CHUNK (1 * MIB)

static void *acquire_from_malloc(struct mcxt_context *context, size_t size)
{
    (void)context;
    return malloc(size);
}

static void release_to_malloc(struct block *block, size_t size)
{
    (void)size;
    free(block);
}

static const struct block_source malloc_source = {
    .acquire = acquire_from_malloc,
    .release = release_to_malloc,
};

static mcxt_context *create(enum method_id method, size_t size, mcxt_context *parent,
                            const char *name)
{
    mcxt_context *context = calloc(1, size);
    if (!context)
        return NULL;
    context_init(context, method, &malloc_source, MIN_BLOCK, MAX_BLOCK);
    context->name = name;
    context->parent = parent;
    if (parent) {
        context->next_sibling = parent->first_child;
        if (context->next_sibling)
            context->next_sibling->link = &context->next_sibling;
        context->link = &parent->first_child;
        parent->first_child = context;
    }
    return context;
}

mcxt_context *mcxt_aset_create(mcxt_context *parent, const char *name)
{
    return create(METHOD_ASET, sizeof(struct aset), parent, name);
}

mcxt_context *mcxt_generation_create(mcxt_context *parent, const char *name)
{
    return create(METHOD_GENERATION, sizeof(struct generation), parent, name);
}

mcxt_context *mcxt_slab_create(mcxt_context *parent, const char *name, size_t chunk_size)
{
    if (chunk_size > MAX_SLAB_CHUNK) {
        errno = EINVAL;
        return NULL;
    }
    mcxt_context *context = create(METHOD_SLAB, sizeof(struct slab), parent, name);
    if (context)
        slab_set_chunk_size((struct slab *)context, chunk_size);
    return context;
}

mcxt_context *mcxt_bump_create(mcxt_context *parent, const char *name)
{
    return create(METHOD_BUMP, sizeof(struct bump), parent, name);
}

static void release_blocks(mcxt_context *context)
{
    struct block **lists = context_lists(context);
    context_switch_block(context, NULL);
    for (unsigned list = 0; list < context_methods(context)->list_count; list++) {
        while (lists[list]) {
            if (block_is_dedicated(lists[list]))
                dedicated_release(lists[list]);
            else
                block_release(lists[list]);
        }
    }
}

static void delete_leaf(mcxt_context *context)
{
    release_blocks(context);
    if (context->link) {
        *context->link = context->next_sibling;
        if (context->next_sibling)
            context->next_sibling->link = context->link;
    }
    free(context);
}

/* Leaves first, and without recursion: a tree can be deeper than the stack. */
static void delete_children(mcxt_context *top)
{
    mcxt_context *context = top;
    while (top->first_child) {
        while (context->first_child)
            context = context->first_child;
        mcxt_context *parent = context->parent;
        delete_leaf(context);
        context = parent;
    }
}

void mcxt_reset(mcxt_context *context)
{
    delete_children(context);
    release_blocks(context);
}

void mcxt_delete(mcxt_context *context)
{
    delete_children(context);
    delete_leaf(context);
}

mcxt_context *mcxt_parent(const mcxt_context *context)
{
    return context->parent;
}

const char *mcxt_name(const mcxt_context *context)
{
    return context->name;
}

size_t mcxt_held_bytes(const mcxt_context *context)
{
    return context->held_bytes;
}
