/* The public calls that create contexts. */
#include <errno.h>
#include <string.h>

#include "fault.h"
#include "raw.h"
#include "source.h"
#include "tree.h"
#include "wrapped.h"

#define DEFAULT_MIN_BLOCK (8 * KIB)
#define SMALLEST_BLOCK 256
#define SMALLEST_KEEPER 96
#define LARGEST_OPTION (1024 * MIB)

/* A hole may span a block, and its header has 24 bits for its size. */
#define LARGEST_BLOCK (8 * MIB)

/* A chunk over this fraction of the largest block could leave too long a tail unused. */
#define CHUNK_LIMIT_DIVISOR 8

/*
 * The caller may have been compiled with a shorter struct than ours, or a longer one.  Fields that
 * it lacks count as 0.  Fields that we lack must be 0, since we could not honour them.
 */
static bool read_options(mcxt_options *options, const mcxt_options *given)
{
    *options = (mcxt_options){0};
    if (!given)
        return true;
    if (given->struct_size < sizeof given->struct_size || given->struct_size > BLOCK_UNIT)
        return false;
    memcpy(options, given,
           align_down(min_size(given->struct_size, sizeof *options), sizeof(size_t)));
    for (size_t i = sizeof *options; i < given->struct_size; i++)
        if (((const char *)given)[i] != 0)
            return false;
    return true;
}

static bool is_block_size(size_t size)
{
    return size == 0 || (size >= SMALLEST_BLOCK && size <= LARGEST_OPTION);
}

static bool are_valid(const mcxt_options *options)
{
    const mcxt_source *source = options->source;
    return is_block_size(options->first_block) && is_block_size(options->min_block) &&
           is_block_size(options->max_block) &&
           (options->max_block == 0 || options->max_block >= options->min_block) &&
           (options->alignment == 0 || options->alignment == CHUNK_GRANULE ||
            options->alignment == CHUNK_ALIGNMENT) &&
           (!source || (source->acquire && source->release));
}

static size_t size_or_default(size_t value, size_t otherwise)
{
    return min_size(value ? value : otherwise, LARGEST_BLOCK);
}

static void fill_in_defaults(mcxt_options *options, const struct context_methods *methods,
                             const mcxt_context *parent)
{
    size_t default_min =
        min_size(DEFAULT_MIN_BLOCK, size_or_default(options->max_block, LARGEST_BLOCK));
    if (options->limit)
        default_min = min_size(default_min, max_size(options->limit / 2, SMALLEST_BLOCK));
    options->min_block = size_or_default(options->min_block, default_min);
    options->max_block = size_or_default(
        options->max_block, methods->has_fixed_size ? options->min_block : LARGEST_BLOCK);
    options->first_block = size_or_default(options->first_block, options->min_block);
    options->alignment = size_or_default(options->alignment, CHUNK_ALIGNMENT);
    if (!options->source)
        options->source = source_of(parent);
}

static bool needs_extras(const mcxt_options *options)
{
    return options->source || options->limit || options->on_failure;
}

static size_t allocation_size_for(const struct context_methods *methods,
                                  const mcxt_options *options)
{
    size_t header = context_header_size(methods, needs_extras(options));
    if (!methods->has_keeper)
        return header;
    return max_size(align_down(options->first_block, CHUNK_ALIGNMENT), header + SMALLEST_KEEPER);
}

static uint32_t chunk_limit_for(const mcxt_context *context, size_t chunk_size)
{
    const struct context_methods *methods = context_methods(context);
    if (methods->has_fixed_size)
        return (uint32_t)(chunk_size + WRAPPED_OVERHEAD);
    size_t limit = ((size_t)1 << context->max_block_log2) / CHUNK_LIMIT_DIVISOR;
    return (uint32_t)min_size(limit, methods->max_chunk_size);
}

static void initialize(mcxt_context *context, enum method_id method, size_t size, size_t chunk_size,
                       const mcxt_options *options)
{
    const struct context_methods *methods = context_method_table[method];
    size_t header = context_header_size(methods, needs_extras(options));
    annotate_context_created(context);
    annotate_block_acquired(context, context, min_size(header + methods->block_header_size, size),
                            size);
    memset(context, 0, header);
    context_init(context, method, options->min_block, options->max_block);
    context->alignment_mask = (uint8_t)(options->alignment - 1);
    context->chunk_limit = chunk_limit_for(context, chunk_size);
    context->held_bytes = size;
    context->fills_with_junk = options->fill_with_junk != 0;
    context->has_extras = needs_extras(options);
    if (context->has_extras)
        *extras_of(context) = (struct extras){
            .source = options->source ? *options->source : (mcxt_source){0},
            .on_failure = options->on_failure,
            .failure_argument = options->failure_argument,
            .limit = options->limit,
            .charged = size,
        };
    struct block *keeper = keeper_of(context);
    if (keeper) {
        keeper->size = (uint32_t)(size - header);
        keeper->context = context;
    }
    annotate_ignore_begin();
    raw_reset(context);
    annotate_ignore_end();
}

/* Calls the handler that the new context would have had: its own, or else an ancestor's. */
static mcxt_context *fail(mcxt_context *parent, const mcxt_options *options, int error, size_t size)
{
    if (!options->on_failure)
        return fault_fail_request(parent, error, size, 0);
    errno = error;
    options->on_failure(parent, error, size, options->failure_argument);
    errno = error;
    return NULL;
}

/* `chunk_size` is for a type with a fixed size, and is otherwise 0. */
static mcxt_context *create(enum method_id method, mcxt_context *parent, const char *name,
                            size_t chunk_size, const mcxt_options *given)
{
    mcxt_options options;
    if (!read_options(&options, given) || !are_valid(&options) || chunk_size > MCXT_MAX_SIZE)
        return fail(parent, &options, EINVAL, chunk_size);
    const struct context_methods *methods = context_method_table[method];
    fill_in_defaults(&options, methods, parent);

    size_t size = allocation_size_for(methods, &options);
    bool is_within_limit = options.limit == 0 || size <= options.limit;
    mcxt_context *context =
        is_within_limit ? source_acquire_from(options.source, parent, size) : NULL;
    if (!context)
        return fail(parent, &options, ENOMEM, size);
    initialize(context, method, size, chunk_size, &options);
    context->name = name;
    context->is_limited = options.limit || (parent && parent->is_limited);
    tree_link(context, parent);
    return context;
}

mcxt_context *mcxt_aset_create(mcxt_context *parent, const char *name, const mcxt_options *options)
{
    return create(METHOD_ASET, parent, name, 0, options);
}

mcxt_context *mcxt_generation_create(mcxt_context *parent, const char *name,
                                     const mcxt_options *options)
{
    return create(METHOD_GENERATION, parent, name, 0, options);
}

mcxt_context *mcxt_slab_create(mcxt_context *parent, const char *name, size_t chunk_size,
                               const mcxt_options *options)
{
    return create(METHOD_SLAB, parent, name, chunk_size, options);
}

mcxt_context *mcxt_bump_create(mcxt_context *parent, const char *name, const mcxt_options *options)
{
    return create(METHOD_BUMP, parent, name, 0, options);
}
