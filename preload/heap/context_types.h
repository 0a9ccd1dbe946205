/* How the shim sets up a context of each type.  `mcxt tune` replays with the same. */
#ifndef MCXT_CONTEXT_TYPES_H
#define MCXT_CONTEXT_TYPES_H

#include "aset.h"
#include "bump_packed.h"
#include "generation.h"
#include "heap/size_class.h"
#include "pages/span.h"

/*
 * Blocks start small, because most contexts stay small.  Packed ones stop growing where their
 * bitmaps are still quick to search; the others where their tails waste under half a percent.
 */
static const struct {
    enum method_id method;
    size_t context_size, min_block, max_block;
} context_types[] = {
    [POLICY_ASET] = {METHOD_ASET, offsetof(struct aset, next), 32 * KIB, SPAN_MAX_BLOCK},
    [POLICY_GENERATION] = {METHOD_GENERATION, sizeof(struct generation), 16 * KIB, SPAN_MAX_BLOCK},
    [POLICY_SLAB] = {METHOD_SLAB, sizeof(struct packed_slab), 4 * KIB, 64 * KIB},
    [POLICY_BUMP] = {METHOD_BUMP, sizeof(struct packed_bump), 16 * KIB, 128 * KIB},
};

/* `context` is zeroed memory of its type's size. */
static inline void context_type_init(struct mcxt_context *context, enum policy type,
                                     unsigned size_class)
{
    context_init(context, context_types[type].method, context_types[type].min_block,
                 context_types[type].max_block);
    context->chunk_limit = (uint32_t)class_size(size_class);
}

MCXT_FAST const struct context_methods *type_methods(enum policy type)
{
    return context_method_table[context_types[type].method];
}

/* The usable size that a request gets, for a size within policy_chunk_limit(), and not 0. */
MCXT_FAST size_t policy_usable_size(enum policy policy, size_t size)
{
    unsigned size_class = policy_class(policy, size);
    if (size_class != CLASS_MIXED)
        return class_size(size_class);
    const struct context_methods *methods = type_methods(policy_type(policy, CLASS_MIXED));
    return max_size(align_up(size + methods->header_size, CHUNK_ALIGNMENT), methods->least_chunk) -
           methods->header_size;
}

#endif
