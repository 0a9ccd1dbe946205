/*
 * The thread cache is all that a thread owns: chunks that it has freed, and chunks that it has
 * taken from a shard in a batch.  They are live as far as their blocks know.  A hit takes no lock
 * and no atomic operation.
 *
 * Chunks are kept in bins, by size.  A bin is of one of two kinds:
 *
 *   - A mixed bin takes the freed chunks of all sites.  Giving those to the next call is the
 *     fastest way, and does no harm while the heap is only turning over.  These bins are in two
 *     arrays, for small sizes and for medium ones.
 *   - An arena's bin has chunks of that arena alone.  These serve rules, and small sizes whose
 *     sites are being kept apart.  They are in a hash table.
 *
 * bin.c has what happens on a miss, and how large a bin may be.
 */
#ifndef MCXT_THREAD_CACHE_H
#define MCXT_THREAD_CACHE_H

#include "heap/arena.h"
#include "heap/freed_mark.h"
#include "heap/range.h"
#include "heap/shard.h"
#include "pages/ledger_counters.h"

/* A medium chunk comes from its request's bin or the next two, so it is under 19% too large. */
#define MEDIUM_STEPS_LOG2 4
#define MEDIUM_REACH 2
#define FIRST_MEDIUM_BIN (SMALL_CLASSES + 1)

/* Writing a larger chunk takes far longer than getting it from its shard. */
#define CACHED_MAX (SMALL_MAX << MEDIUM_DOUBLINGS)
#define MEDIUM_DOUBLINGS 6
#define MEDIUM_BINS ((MEDIUM_DOUBLINGS << MEDIUM_STEPS_LOG2) + 1 + MEDIUM_REACH)

/* The size bin of the chunks that an arena in order of birth gets back, and does not hand out. */
#define RETURNS_BIN 0

#define CACHE_BUCKETS_LOG2 8
#define CALL_WAYS 2

/* A slot has a chunk's address.  Sizes vary within a medium bin, so there the size is above it. */
#define SLOT_SIZE_SHIFT 48
#define SLOT_SIZE_UNIT 8

/* A bin that has overflowed this many times with no malloc that missed is draining. */
#define DRAINING_OVERFLOWS 3

/* In a bin's `floor`, which this raises above any `top`. */
#define INLINE_MALLOC_OFF ((uintptr_t)1 << 63)

/* A stack of chunks, in an array of slots.  Zeroed, it is one with no room. */
struct bin {
    uintptr_t *top;      /* the first slot that is empty */
    uintptr_t floor;     /* the array's address: the inline malloc takes while `top` is above it */
    uint64_t reciprocal; /* of its size class, in a small mixed bin; otherwise 0 */
    uint16_t limit;      /* the low bits that `top` has when the bin is full */
    uint16_t shard;      /* the number of the one that it was last refilled from, plus 1; or 0 */
    uint16_t slot_cost;  /* against the thread's budget, in units of CHUNK_ALIGNMENT */
    uint8_t size_bin;
    uint8_t slots_log2 : 4;  /* of the array's length */
    uint8_t overflows : 2;   /* since the last miss of a malloc */
    bool has_overflowed : 1; /* lately, so chunks are coming back to it */
};

_Static_assert(sizeof(struct bin) == 2 * CHUNK_ALIGNMENT, "a bin is found by a shift");

struct hashed_bin {
    struct bin bin;
    const struct arena *arena;
    struct hashed_bin *next;
};

/* Names a bin. */
struct bin_key {
    const struct arena *arena; /* NULL for a mixed bin */
    unsigned size_bin;
};

struct thread_cache {
    struct bin small[1 + SMALL_CLASSES];  /* by size class; the first has no room, ever */
    struct bin *medium;                   /* MEDIUM_BINS of them, or NULL until one is needed */
    struct hashed_bin **buckets;          /* NULL until there is a hashed bin */
    struct recent_call *calls[CALL_WAYS]; /* see call_cache.h; or NULL */
    struct ledger_counters *counters;     /* NULL if the thread has none of its own */
    struct range ranges[THREAD_RANGES];

    /* For each small class, and at 0 for all larger sizes: see place/auto.h. */
    int32_t walks_left[1 + SMALL_CLASSES];
    uint64_t paused_classes; /* whose inline malloc is off while the learner samples */
    uint32_t unsampled_bytes;
    uint16_t calls_missed, calls_uncached; /* see call_cache.h */

    /* See heap_tick(). */
    int32_t frees_until_tick; /* less one */
    uint8_t frees_per_tick;
    uint64_t last_tick, next_decay;

    /* See bin.c and budget.h. */
    size_t cost;
    size_t emptied_bytes;
    uint16_t denials;
    uint8_t halvings;
    bool has_share;

    /* See parking.h. */
    _Atomic bool is_claimed;
    uint8_t quiet_rounds;
    struct ring parking_link;
};

/* The calling thread's cache; or else one that is empty and has no room, and is never written. */
extern THREAD_LOCAL struct thread_cache *own_cache;
extern MCXT_HIDDEN struct thread_cache no_cache;

/* The same, for the inline paths.  It is `no_cache` if something has to see every call. */
extern THREAD_LOCAL struct thread_cache *inline_cache;

MCXT_FAST uintptr_t *bin_slots(const struct bin *bin)
{
    return (uintptr_t *)(bin->floor & ~INLINE_MALLOC_OFF);
}

MCXT_FAST unsigned bin_count(const struct bin *bin)
{
    return (unsigned)(bin->top - bin_slots(bin));
}

MCXT_FAST unsigned bin_capacity(const struct bin *bin)
{
    return (uint16_t)(bin->limit - bin->floor) / sizeof *bin->top;
}

MCXT_FAST bool bin_is_full(const struct bin *bin)
{
    return (uint16_t)(uintptr_t)bin->top == bin->limit;
}

/* Needs a chunk in the bin. */
MCXT_FAST void *bin_pop(struct bin *bin, uintptr_t address_mask)
{
    return clear_freed_mark((void *)(*--bin->top & address_mask));
}

/* Needs room in the bin, and a chunk that has the freed mark. */
MCXT_FAST void bin_push(struct bin *bin, uintptr_t slot)
{
    *bin->top++ = slot;
}

/* The inline malloc.  False on a miss. */
MCXT_FAST bool cache_take_small(struct thread_cache *cache, size_t size, void **chunk)
{
    if (unlikely(size > SMALL_MAX))
        return false;
    struct bin *bin = &cache->small[small_class(size)];
    if (unlikely((uintptr_t)bin->top <= bin->floor))
        return false;
    *chunk = bin_pop(bin, UINTPTR_MAX);
    return true;
}

/*
 * Times this, and modulo 2^64, a multiple of the size gets smaller, and any other
 * number is at least the reciprocal.  That holds for every small size and every address in the map.
 */
static inline uint64_t bin_reciprocal(size_t size)
{
    return UINT64_MAX / size + 1;
}

/*
 * Whether a pointer is to a live chunk, given that its tag is for this bin, which is not the first.
 */
MCXT_FAST bool bin_accepts(const struct bin *bin, const void *pointer, size_t phase)
{
    uint64_t multiple = (uintptr_t)pointer + phase * PHASE_UNIT;
    return likely(multiple * bin->reciprocal <= (uintptr_t)pointer) &&
           likely(!has_freed_mark(pointer));
}

/* The usable size of a live small chunk, or 0 if the pointer needs a closer look. */
MCXT_FAST size_t cache_small_size(const struct thread_cache *cache, const void *pointer)
{
    const struct page_tag *tag = address_map_tag(pointer);
    if (unlikely(!tag))
        return 0;
    const struct bin *bin = &cache->small[TAG_LOAD(tag->size_class)];
    return bin->size_bin && bin_accepts(bin, pointer, TAG_LOAD(tag->phase))
               ? (size_t)bin->size_bin * CHUNK_ALIGNMENT
               : 0;
}

/* The inline free.  False, with nothing changed, on a miss or if the pointer is suspect. */
MCXT_FAST bool cache_put_small(struct thread_cache *cache, void *pointer)
{
    const struct map_leaf *leaf = address_map_leaf(pointer);
    if (unlikely(!leaf))
        return false;
    const struct page_tag *tag = &leaf->tags[address_map_index(pointer)];
    struct bin *bin = &cache->small[TAG_LOAD(tag->size_class)];
    if (unlikely(bin_is_full(bin) || !bin_accepts(bin, pointer, TAG_LOAD(tag->phase))))
        return false;
    uintptr_t *top = bin->top;
    set_freed_mark(pointer);
    *top = (uintptr_t)pointer;
    bin->top = top + 1;
    return true;
}

/* After the thread has emptied pages: the load may be ending, with few calls still to come. */
MCXT_FAST void cache_tick_soon(struct thread_cache *cache)
{
    cache->frees_per_tick = 1;
    cache->frees_until_tick = 0;
}

/* The index into `walks_left`. */
MCXT_FAST size_t size_group(size_t usable)
{
    return usable <= SMALL_MAX ? usable / CHUNK_ALIGNMENT : 0;
}

/* Makes a small mixed bin one that is draining, which it stays until a malloc asks it again. */
MCXT_FAST void cache_stop_mixing(struct thread_cache *cache, size_t size_class)
{
    cache->small[size_class].floor |= INLINE_MALLOC_OFF;
    cache->small[size_class].overflows = DRAINING_OVERFLOWS;
}

/* For the usable size of a chunk, up to CACHED_MAX. */
MCXT_FAST unsigned size_bin_of(size_t usable)
{
    if (usable <= SMALL_MAX)
        return (unsigned)(usable / CHUNK_ALIGNMENT);
    unsigned log2 = highest_bit(usable), steps = 1U << MEDIUM_STEPS_LOG2;
    unsigned step = (unsigned)(usable >> (log2 - MEDIUM_STEPS_LOG2)) - steps;
    unsigned size_bin = FIRST_MEDIUM_BIN + (log2 - highest_bit(SMALL_MAX)) * steps + step;
    ASSUME(size_bin >= FIRST_MEDIUM_BIN && size_bin < UINT16_MAX);
    return size_bin;
}

MCXT_FAST size_t bucket_of(struct bin_key key)
{
    return (((uintptr_t)key.arena * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CACHE_BUCKETS_LOG2)) +
            key.size_bin) %
           (1U << CACHE_BUCKETS_LOG2);
}

/* For an arena's bin.  NULL if the thread does not have it. */
MCXT_FAST struct bin *cache_find_hashed_bin(struct thread_cache *cache, struct bin_key key)
{
    struct hashed_bin *hashed = likely(cache->buckets) ? cache->buckets[bucket_of(key)] : NULL;
    while (hashed && unlikely(hashed->arena != key.arena || hashed->bin.size_bin != key.size_bin))
        hashed = hashed->next;
    return (struct bin *)hashed;
}

MCXT_FAST struct bin *cache_find_bin(struct thread_cache *cache, struct bin_key key)
{
    if (key.arena)
        return cache_find_hashed_bin(cache, key);
    if (key.size_bin <= SMALL_CLASSES)
        return &cache->small[key.size_bin];
    return likely(cache->medium) ? &cache->medium[key.size_bin - FIRST_MEDIUM_BIN] : NULL;
}

MCXT_FAST uintptr_t slot_make(void *chunk, size_t usable)
{
    return (uintptr_t)chunk | (usable > SMALL_MAX ? usable / SLOT_SIZE_UNIT << SLOT_SIZE_SHIFT : 0);
}

#define SLOT_ADDRESS_MASK (((uintptr_t)1 << SLOT_SIZE_SHIFT) - 1)

MCXT_FAST char *slot_chunk(uintptr_t slot)
{
    return (char *)(slot & SLOT_ADDRESS_MASK);
}

/* What a draining bin has comes from pages that are about to be empty, and is not for any call. */
MCXT_FAST bool bin_can_serve(const struct bin *bin, size_t usable, size_t alignment)
{
    if (bin->top == bin_slots(bin) || bin->overflows >= DRAINING_OVERFLOWS)
        return false;
    uintptr_t slot = bin->top[-1];
    return (usable <= SMALL_MAX || (slot >> SLOT_SIZE_SHIFT) * SLOT_SIZE_UNIT >= usable) &&
           (alignment == CHUNK_ALIGNMENT || slot % alignment == 0);
}

/* Medium chunks are too few for a bin to each site, so a call looks at whose the next one is. */
MCXT_FAST struct bin_key cache_key_for_malloc(const struct arena *arena, size_t usable)
{
    bool is_mixed = !arena || (usable > SMALL_MAX && !arena->rule);
    return (struct bin_key){is_mixed ? NULL : arena, size_bin_of(usable)};
}

MCXT_FAST bool slot_suits_arena(uintptr_t slot, const struct arena *arena)
{
    const struct span *span = address_map_get(slot_chunk(slot));
    return span && span_is_block(span) && span_shard(span)->arena == arena &&
           !context_method_table[word_method(span_word(span))]->keeps_birth_order;
}

/* A bin whose next chunk has at least `usable` bytes, as policy_usable_size() gave; or NULL. */
MCXT_FAST struct bin *cache_find_chunk(struct thread_cache *cache, const struct arena *arena,
                                       size_t usable, size_t alignment)
{
    if (unlikely(usable > CACHED_MAX))
        return NULL;
    struct bin_key key = cache_key_for_malloc(arena, usable);
    unsigned reach = usable > SMALL_MAX ? MEDIUM_REACH : 0;
#pragma GCC unroll 3
    for (unsigned step = 0; step <= reach; step++) {
        struct bin *bin = cache_find_bin(cache, (struct bin_key){key.arena, key.size_bin + step});
        if (likely(bin && bin_can_serve(bin, step ? 0 : usable, alignment)) &&
            (key.arena == arena || slot_suits_arena(bin->top[-1], arena)))
            return bin;
    }
    return NULL;
}

/* NULL if such a chunk comes from a bin. */
MCXT_FAST struct range *cache_find_range(struct thread_cache *cache, const struct arena *arena,
                                         size_t alignment)
{
    bool has_ranges = arena_has_ranges(arena) && alignment == CHUNK_ALIGNMENT && cache != &no_cache;
    return unlikely(has_ranges) ? range_find(cache->ranges, arena) : NULL;
}

/*
 * A small chunk goes to its mixed bin even while sites are being kept apart, as the inline free has
 * it.  Nothing is taken from that bin then, so it only gathers batches to pass on.
 */
MCXT_FAST struct bin_key cache_key_for_free(const struct arena *arena, enum method_id method,
                                            size_t usable)
{
    if (!arena->rule)
        return (struct bin_key){NULL, size_bin_of(usable)};
    bool keeps_birth_order = context_method_table[method]->keeps_birth_order;
    return (struct bin_key){arena, keeps_birth_order ? RETURNS_BIN : size_bin_of(usable)};
}

/* Takes a chunk that has been accepted.  False, with nothing changed, on a miss. */
MCXT_FAST bool cache_put(struct thread_cache *cache, struct bin_key key, void *chunk, size_t usable)
{
    struct bin *bin = cache_find_bin(cache, key);
    if (unlikely(!bin || bin_is_full(bin)))
        return false;
    set_freed_mark(chunk);
    bin_push(bin, slot_make(chunk, usable));
    return true;
}

MCXT_FAST bool bin_key_is_cached(struct bin_key key, size_t usable)
{
    return usable <= (key.size_bin == RETURNS_BIN ? SMALL_MAX : CACHED_MAX);
}

#endif
