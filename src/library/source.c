#include "source.h"

#include <stdlib.h>
#include <string.h>

#include "annotate.h"

const mcxt_source *source_of(const mcxt_context *context)
{
    const struct extras *extras = context ? extras_of(context) : NULL;
    return extras && extras->source.acquire ? &extras->source : NULL;
}

/* The nearest context from this one up that has a limit, or NULL. */
static mcxt_context *nearest_with_limit(mcxt_context *context)
{
    for (; context && context->is_limited; context = context->parent)
        if (context->has_extras && extras_of(context)->limit)
            return context;
    return NULL;
}

static bool is_within_limits(mcxt_context *context, size_t bytes)
{
    for (context = nearest_with_limit(context); context;
         context = nearest_with_limit(context->parent)) {
        const struct extras *extras = extras_of(context);
        if (bytes > extras->limit || extras->charged > extras->limit - bytes)
            return false;
    }
    return true;
}

void limits_charge(mcxt_context *context, size_t bytes)
{
    for (context = nearest_with_limit(context); context;
         context = nearest_with_limit(context->parent)) {
        extras_of(context)->charged += bytes;
        MCXT_ASSERT(extras_of(context)->charged <= PTRDIFF_MAX); /* never below zero */
    }
}

void *source_acquire_from(const mcxt_source *source, mcxt_context *context, size_t size)
{
    bool is_limited = context && context->is_limited;
    if (is_limited && !is_within_limits(context, size))
        return NULL;
    void *memory = source ? source->acquire(source->argument, size) : malloc(size);
    if ((uintptr_t)memory % CHUNK_ALIGNMENT != 0)
        context_fault("the block source returned misaligned memory", memory);
    if (memory && is_limited)
        limits_charge(context, size);
    return memory;
}

void source_release_to(const mcxt_source *source, mcxt_context *context, void *memory, size_t size)
{
    if (context && context->is_limited)
        limits_charge(context, -size);
    if (IS_CHECKING) {
        memset(memory, CLOBBER_BYTE, size);
        __asm__ volatile("" : : "r"(memory) : "memory"); /* or the compiler drops the memset() */
    }
    if (source)
        source->release(source->argument, memory, size);
    else
        free(memory);
}

void *source_resize(mcxt_context *context, void *block, size_t old_size, size_t size)
{
    if (source_of(context) || (size > old_size && !is_within_limits(context, size - old_size)))
        return NULL;
    block = realloc(block, size);
    if (block)
        limits_charge(context, size - old_size);
    return block;
}

void clobber_freed(void *start, size_t size)
{
    if (!IS_CHECKING)
        return;
    annotate_undefined(start, size);
    memset(start, CLOBBER_BYTE, size);
    annotate_no_access(start, size);
}

void *source_acquire(struct mcxt_context *context, size_t size)
{
    void *block = source_acquire_from(source_of(context), context, size);
    if (block)
        annotate_block_acquired(context, block, context_methods(context)->block_header_size, size);
    return block;
}

void source_release(struct block *block, size_t size)
{
    mcxt_context *context = block->context;
    annotate_block_released(context, block, size);
    source_release_to(source_of(context), context, block, size);
}
