/* The public calls that allocate, resize, free and ask about chunks. */
#include <errno.h>
#include <string.h>

#include "fault.h"
#include "raw.h"
#include "wrapped.h"

#define ALIGNMENT_LIMIT (128 * MIB)
#define KNOWN_FLAGS (MCXT_ZERO | MCXT_HUGE | MCXT_NO_HANDLER)

static bool needs_wrapping(const mcxt_context *context, size_t alignment)
{
    return IS_CHECKING || alignment > context_alignment(context);
}

static size_t raw_size_for(const mcxt_context *context, size_t size, size_t alignment)
{
    return needs_wrapping(context, alignment) ? wrapped_raw_size(context, size, alignment) : size;
}

static bool is_valid(const mcxt_context *context, size_t size, size_t alignment, unsigned flags)
{
    if (size > (flags & MCXT_HUGE ? SIZE_MAX / 2 : MCXT_MAX_SIZE) || flags & ~KNOWN_FLAGS)
        return false;
    return !context_methods(context)->has_fixed_size ||
           raw_size_for(context, size, alignment) <= context->chunk_limit;
}

/* For a valid request.  NULL if out of memory. */
static void *alloc_chunk(mcxt_context *context, size_t size, size_t alignment)
{
    /* With no header between chunks, one of size 0 could have the address of the next. */
    if (!IS_CHECKING && size == 0 && !context_can_free(context))
        size = 1;
    annotate_ignore_begin();
    void *chunk = raw_alloc(context, raw_size_for(context, size, alignment));
    if (chunk && needs_wrapping(context, alignment))
        chunk = wrapped_init(context, chunk, size, alignment);
    annotate_ignore_end();
    return chunk;
}

static MCXT_SLOW void *alloc_slow(mcxt_context *context, size_t size, size_t alignment,
                                  unsigned flags)
{
    if (!context)
        context_fault("no context to allocate in", context);
    alignment = max_size(alignment, context_alignment(context));
    if (!is_valid(context, size, alignment, flags))
        return fault_fail_request(context, EINVAL, size, flags);
    void *chunk = alloc_chunk(context, size, alignment);
    if (!chunk)
        return fault_fail_request(context, ENOMEM, size, flags);
    return flags & MCXT_ZERO ? memset(chunk, 0, size) : chunk;
}

MCXT_FAST void *alloc(mcxt_context *context, size_t size, unsigned flags)
{
    void *chunk = IS_CHECKING || flags & ~KNOWN_FLAGS ? NULL : raw_alloc_fast(context, size);
    if (unlikely(!chunk))
        return alloc_slow(context, size, 1, flags);
    return flags & MCXT_ZERO ? memset(chunk, 0, size) : chunk;
}

void *mcxt_alloc(mcxt_context *context, size_t size)
{
    return alloc(context, size, 0);
}

void *mcxt_alloc_zeroed(mcxt_context *context, size_t size)
{
    return alloc(context, size, MCXT_ZERO);
}

void *mcxt_alloc_with(mcxt_context *context, size_t size, unsigned flags)
{
    return alloc(context, size, flags);
}

/* An overflow gives SIZE_MAX, which is never a valid size. */
static size_t array_size(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

void *mcxt_alloc_array(mcxt_context *context, size_t count, size_t size, unsigned flags)
{
    return mcxt_alloc_with(context, array_size(count, size), flags);
}

void *mcxt_alloc_aligned(mcxt_context *context, size_t size, size_t alignment, unsigned flags)
{
    if (!is_power_of_two(alignment) || alignment >= ALIGNMENT_LIMIT)
        return fault_fail_request(context, EINVAL, size, flags);
    bool may_be_fast = !IS_CHECKING && context && !(flags & ~KNOWN_FLAGS);
    void *chunk = may_be_fast ? raw_alloc_aligned_fast(context, size, alignment) : NULL;
    if (!chunk)
        return alloc_slow(context, size, alignment, flags);
    return flags & MCXT_ZERO ? memset(chunk, 0, size) : chunk;
}

static struct chunk_view view_of(const void *chunk)
{
    annotate_ignore_begin();
    struct chunk_view view = wrapped_view(chunk);
    annotate_ignore_end();
    return view;
}

static MCXT_SLOW void free_slow(void *chunk)
{
    annotate_ignore_begin();
    struct chunk_view view = wrapped_view(chunk);
    wrapped_free(chunk, &view);
    annotate_ignore_end();
}

void mcxt_free(void *chunk)
{
    if (likely(chunk) && (IS_CHECKING || unlikely(!raw_free_fast(chunk))))
        free_slow(chunk);
}

/*
 * A checking build moves every chunk that it can, to expose code that keeps the old pointer.  If
 * there is no memory to move a chunk to, it stays where it is, provided that it has room.
 */
void *mcxt_realloc_with(void *chunk, size_t size, unsigned flags)
{
    struct chunk_view view = view_of(chunk);
    if (flags & MCXT_ZERO || !is_valid(view.context, size, view.alignment, flags))
        return fault_fail_request(view.context, EINVAL, size, flags);
    void *moved = view.is_wrapped ? NULL : raw_resize(chunk, size);
    if (moved)
        return moved;
    if (!context_methods(view.context)->has_fixed_size)
        moved = alloc_chunk(view.context, size, view.alignment);
    if (!moved)
        return wrapped_resize(chunk, &view, size)
                   ? chunk
                   : fault_fail_request(view.context, ENOMEM, size, flags);
    memcpy(moved, chunk, min_size(view.usable, size));
    mcxt_free(chunk);
    return moved;
}

void *mcxt_realloc(void *chunk, size_t size)
{
    return mcxt_realloc_with(chunk, size, 0);
}

void *mcxt_realloc_array(void *chunk, size_t count, size_t size, unsigned flags)
{
    return mcxt_realloc_with(chunk, array_size(count, size), flags);
}

void *mcxt_realloc_zeroed(void *chunk, size_t old_size, size_t size, unsigned flags)
{
    char *moved = mcxt_realloc_with(chunk, size, flags & ~MCXT_ZERO);
    if (moved && size > old_size)
        memset(moved + old_size, 0, size - old_size);
    return moved;
}

mcxt_context *mcxt_context_of(const void *chunk)
{
    return view_of(chunk).context;
}

size_t mcxt_usable_size(const void *chunk)
{
    return view_of(chunk).usable;
}

size_t mcxt_chunk_space(const void *chunk)
{
    annotate_ignore_begin();
    const char *raw = wrapped_view(chunk).raw;
    size_t space = raw_space(chunk_block(raw, chunk_word(raw)), chunk_word(raw));
    annotate_ignore_end();
    return space;
}
