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
    SPAN_VACANT,        /* stands for the inside of every free run in a region */
    SPAN_CUT,           /* in use, and cut from a region */
    SPAN_MAPPING,       /* in use, and in the zone of mappings */
    SPAN_STANDALONE,    /* a mapping that is unknown to the page heap: see standalone.h */
    SPAN_DIRTY,         /* free and resident, in a region */
    SPAN_CLEAN,         /* free and given back, in a region */
    SPAN_DIRTY_MAPPING, /* the same two, in the zone of mappings */
    SPAN_CLEAN_MAPPING
};

#define SPAN_MAX_BLOCK (512 * KIB)
#define SPAN_PAGE_WORDS (SPAN_MAX_BLOCK / BLOCK_UNIT / 64)

/* A free run's fields are under the page heap's lock, and a block's under its shard's. */
struct span {
    struct ring link; /* a free run: in its bin; a block: in one of its shard's queues */
    union {
        struct ring age;                  /* a resident free run: in order of release */
        uint64_t absent[SPAN_PAGE_WORDS]; /* a block: its pages that are not resident */
    };
    union {
        struct arena *arena; /* a large chunk: whom to account it to */
        uint64_t queued_at;  /* an idle or stale block: see heap/purge.c */
    };
    size_t size;
    uint32_t entry;      /* in the ledger, or 0 */
    uint32_t idle_bytes; /* a block: its resident pages that were empty when last counted */
    uint8_t kind;
    uint8_t absent_count; /* a block: how many pages `absent` has */
    bool is_zeroed;       /* a clean run: false if the kernel would not take it */
    bool was_purged;      /* a block: so an absent page may be one that we gave back */
    uint8_t queue;        /* a block: which one `link` is in, if any */
    bool is_draining;     /* a block: purged, and not allocated from since */
    bool was_refilled;    /* a block: allocated from since a purge last looked at it */

    /* What a free needs, on one cache line with the start of a packed block's state. */
    struct shard *_Atomic shard; /* a block: it changes under both shards' locks */
    uint64_t word;               /* the header word of packed and large chunks; else just the ID */
    char *start;
    union {
        int32_t recount_at;    /* a block: count its empty pages when `live` falls to this */
        uint32_t chunk_offset; /* a large chunk: from `start`, within the first page */
    };
    uint16_t tagged_pages; /* a slab's block: those that heap/freed_mark.h has prepared */
    bool is_being_purged;  /* a block: by a thread that has dropped the lock to do it */
};

_Static_assert(offsetof(struct span, shard) == CACHE_LINE, "the hot fields start a cache line");

/* For a reader with no lock, since a slab's block may become a bump's. */
MCXT_FAST uint64_t span_word(const struct span *span)
{
    return __atomic_load_n(&span->word, __ATOMIC_ACQUIRE);
}

/* The block's state must be ready for its new type. */
static inline void span_set_word(struct span *span, uint64_t word)
{
    __atomic_store_n(&span->word, word, __ATOMIC_RELEASE);
}

MCXT_FAST char *span_end(const struct span *span)
{
    return span->start + span->size;
}

#endif
