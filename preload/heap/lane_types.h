/* How the shim sets up a context of each type.  `mcxt tune` replays with the same. */
#ifndef MCXT_LANE_TYPES_H
#define MCXT_LANE_TYPES_H

#include "aset.h"
#include "bump_packed.h"
#include "generation.h"
#include "heap/size_class.h"
#include "pages/span.h"

/*
 * Blocks start small, because most lanes stay small.  Packed ones stop growing where their
 * bitmaps are still quick to search; the others where their tails waste under half a percent.
 */
static const struct {
    enum method_id method;
    size_t context_size, min_block, max_block;
} lane_types[] = {
    [POLICY_ASET] = {METHOD_ASET, offsetof(struct aset, next), 32 * KIB, SPAN_MAX_BLOCK},
    [POLICY_GENERATION] = {METHOD_GENERATION, sizeof(struct generation), 16 * KIB, SPAN_MAX_BLOCK},
    [POLICY_SLAB] = {METHOD_SLAB, sizeof(struct packed_slab), 4 * KIB, 64 * KIB},
    [POLICY_BUMP] = {METHOD_BUMP, sizeof(struct packed_bump), 16 * KIB, 128 * KIB},
};

/* `context` is zeroed memory of its type's size. */
static inline void lane_type_init(struct mcxt_context *context, enum policy type,
                                  unsigned size_class)
{
    context_init(context, lane_types[type].method, lane_types[type].min_block,
                 lane_types[type].max_block);
    if (type == POLICY_SLAB)
        slab_set_chunk_size((struct packed_slab *)context, class_size(size_class));
}

#endif
