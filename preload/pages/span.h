/*
 * A span describes a range of pages: a context's block, one large chunk, or a free run.
 * It lives outside the range, so that every page of the range can go back to the kernel.
 */
#ifndef MCXT_SPAN_H
#define MCXT_SPAN_H

#include <stdatomic.h>

#include "base/ring.h"
#include "context.h"

enum span_kind {
    SPAN_VACANT,  /* stands for the inside of every free run */
    SPAN_CUT,     /* in use, and cut from a region */
    SPAN_MAPPING, /* in use, and a mapping of its own */
    SPAN_DIRTY,   /* free and resident, in a region */
    SPAN_CLEAN,   /* free and given back, in a region */
    SPAN_LOOSE    /* free and resident; once a mapping of its own */
};

#define SPAN_MAX_BLOCK (512 * KIB)
#define SPAN_PAGE_WORDS (SPAN_MAX_BLOCK / BLOCK_UNIT / 64)

/* heap/ownership.c says who may touch which field of a block's span. */
struct span {
    struct ring link; /* a free run: in its bin; a block: in one of its heap's queues */
    union {
        struct ring age;                     /* a resident free run: in order of release */
        uint64_t discarded[SPAN_PAGE_WORDS]; /* a block: its pages that are not resident */
    };
    union {
        _Atomic uint64_t remote; /* a block: chunks that other threads have freed */
        struct arena *arena;     /* a large chunk: whom to account it to */
    };
    size_t size;
    uint32_t pinned; /* a block: free bytes that a sweep found it could not give back */
    uint32_t idle;   /* a block: the other free bytes on its resident pages */
    uint8_t kind;
    uint8_t queue;
    uint8_t absent_pages; /* how many `discarded` has */
    bool swept;
    uint32_t entry; /* in the ledger, or 0 */

    /* What a free needs, on one cache line with the start of a packed block's state. */
    _Atomic uintptr_t owner; /* the block's heap, and flags; 0 if this is not a block */
    uint64_t word;           /* the header word of packed and large chunks; else just the ID */
    int32_t watch;           /* a free that takes `live` down to this needs the heap's lock */
    bool has_remote_bitmap;  /* after the slab's own, in place of `remote` */
    uint8_t shelf_class;     /* whose shelf takes its chunks; class 0 has none */
    bool zeroed;             /* a clean run: false if the kernel would not take it */
    char *start;
};

_Static_assert(offsetof(struct span, owner) == 64, "the hot fields start a cache line");

MCXT_FAST struct block *span_packed_block(const struct span *span)
{
    return (struct block *)(span + 1);
}

MCXT_FAST struct packed_slab_block *span_slab_block(const struct span *span)
{
    return (struct packed_slab_block *)span_packed_block(span);
}

MCXT_FAST struct block *span_block(const struct span *span)
{
    return span->word & CHUNK_PACKED ? span_packed_block(span) : (struct block *)span->start;
}

/* From the units that a block counts its live chunks in. */
static inline size_t span_units_to_bytes(const struct span *span, size_t units)
{
    return word_method(span->word) == METHOD_SLAB ? units * word_value(span->word) : units;
}

static inline size_t span_live_bytes(const struct span *span)
{
    return span_units_to_bytes(span, block_live(span_block(span)));
}

MCXT_FAST char *span_end(const struct span *span)
{
    return span->start + span->size;
}

#endif
