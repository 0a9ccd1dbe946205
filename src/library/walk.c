#include "walk.h"

#include <string.h>

#include "blocks_plain.h"
#include "dedicated.h"
#include "fault.h"
#include "tree.h"
#include "wrapped.h"

/* The totals and the settings of a walk through one context. */
struct context_walk {
    struct walk walk;
    size_t blocks, held_bytes, faults;
    bool prints_faults;
    bool stops_at_live;
};

static void complain(struct walk *walk, const char *fault, const void *address)
{
    struct context_walk *state = CONTAINER_OF(walk, struct context_walk, walk);
    state->faults++;
    if (state->prints_faults)
        fault_warn(walk->context, fault, address);
}

static void walk_block(struct context_walk *state, const struct block *block, bool is_cached_empty)
{
    struct walk *walk = &state->walk;
    state->blocks++;
    state->held_bytes += block_bytes(block);
    walk->block_end = (const char *)block + block_bytes(block);
    if (is_cached_empty)
        walk->free_bytes += block->size - sizeof *block;
    else if (!block_is_dedicated(block))
        context_methods(walk->context)->walk(block, walk);
    else if (((const struct dedicated_block *)block)->word == DEDICATED_WORD)
        walk_visit(walk, (const struct dedicated_block *)block + 1);
    else
        complain(walk, "a chunk header was overwritten", (const struct dedicated_block *)block + 1);
}

static bool is_done(const struct context_walk *state)
{
    return state->stops_at_live && state->walk.live_chunks > 0;
}

/* `link` is what should point to the block.  The test of its size also stops a list that loops. */
static bool is_sound(struct context_walk *state, const struct block *block,
                     struct block *const *link)
{
    const mcxt_context *context = state->walk.context;
    bool is_sound = block->context == context &&
                    (!context_blocks_have_link(context) || block->link == link) &&
                    block_bytes(block) <= context->held_bytes - state->held_bytes;
    if (!is_sound)
        complain(&state->walk, "a block header was overwritten", block);
    return is_sound;
}

static void walk_context(struct context_walk *state, const mcxt_context *context)
{
    state->walk.context = context;
    state->walk.complain = complain;
    state->held_bytes = context_header_size(context_methods(context), context->has_extras);
    annotate_ignore_begin();
    if (context->current && is_sound(state, context->current, NULL))
        walk_block(state, context->current, false);
    for (unsigned list = 0; list < context_methods(context)->list_count; list++) {
        struct block *const *link = &context_lists((mcxt_context *)context)[list];
        bool is_cache = context_can_free(context) && list == empty_list(context);
        for (; *link && !is_done(state) && is_sound(state, *link, link); link = &(*link)->next)
            walk_block(state, *link, is_cache);
    }
    annotate_ignore_end();
}

size_t walk_check(const mcxt_context *context)
{
    struct context_walk state = {.prints_faults = true,
                                 .walk.visit = IS_CHECKING ? wrapped_visit : NULL};
    walk_context(&state, context);
    if (state.faults > 0)
        return state.faults;
    if (state.held_bytes != context->held_bytes)
        complain(&state.walk, "the context miscounts its bytes", context);
    annotate_ignore_begin();
    if (context_methods(context)->check)
        context_methods(context)->check(context, &state.walk);
    annotate_ignore_end();
    return state.faults;
}

static bool has_sound_links(const mcxt_context *context)
{
    const mcxt_context *child = context->first_child, *sibling = context->next_sibling;
    return (!child || (child->parent == context && child->link == &context->first_child)) &&
           (!sibling ||
            (sibling->parent == context->parent && sibling->link == &context->next_sibling));
}

static bool has_sound_limit(const mcxt_context *context)
{
    const struct extras *extras = extras_of(context);
    return !extras || !extras->limit || extras->charged == mcxt_subtree_bytes(context);
}

size_t mcxt_check(const mcxt_context *top)
{
    size_t faults = 0;
    for (const mcxt_context *context = top; context; context = next_in_subtree(context, top)) {
        if (!has_sound_links(context)) {
            fault_warn(context, "the links of the tree are broken", context);
            return faults + 1;
        }
        faults += walk_check(context);
        if (!has_sound_limit(context)) {
            fault_warn(context, "a limit miscounts its bytes", context);
            faults++;
        }
    }
    return faults;
}

bool mcxt_is_checking_build(void)
{
    return IS_CHECKING;
}

bool mcxt_is_empty(const mcxt_context *context)
{
    if (context->first_child)
        return false;
    struct context_walk state = {.stops_at_live = true};
    walk_context(&state, context);
    return state.walk.live_chunks == 0;
}

size_t mcxt_held_bytes(const mcxt_context *context)
{
    return context->held_bytes;
}

size_t mcxt_subtree_bytes(const mcxt_context *top)
{
    size_t bytes = 0;
    for (const mcxt_context *context = top; context; context = next_in_subtree(context, top))
        bytes += context->held_bytes;
    return bytes;
}

void mcxt_add_usage(const mcxt_context *context, mcxt_usage *usage)
{
    struct context_walk state = {0};
    walk_context(&state, context);

    /* The caller's struct may be shorter than ours, or longer. */
    mcxt_usage sum = {0};
    size_t known = min_size(usage->struct_size, sizeof sum);
    memcpy(&sum, usage, known);
    sum.contexts++;
    sum.blocks += state.blocks;
    sum.held_bytes += context->held_bytes;
    sum.free_bytes += state.walk.free_bytes;
    sum.free_chunks += state.walk.free_chunks;
    memcpy(usage, &sum, known);
}

void mcxt_add_subtree_usage(const mcxt_context *top, mcxt_usage *usage)
{
    for (const mcxt_context *context = top; context; context = next_in_subtree(context, top))
        mcxt_add_usage(context, usage);
}
