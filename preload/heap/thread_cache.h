/*
 * The thread cache is all that a thread owns: chunks that it has freed, and chunks that it has
 * taken from a shard in a batch.  They are live as far as their blocks know.  A hit takes no lock
 * and no atomic operation.
 *
 * Chunks are kept in bins, by size.  A bin is of one of two kinds:
 *
 *   - A mixed bin gives a freed chunk to the next call, whatever their sites.  That is the fastest
 *     way, and does no harm while the heap is only turning over.  The mixed bins of small sizes are
 *     in an array, which the inline paths use.
 *   - An arena's bin has chunks of that arena alone.  These serve rules, and sizes whose sites are
 *     being kept apart.  They are in a hash table, as are the mixed bins of larger sizes.
 *
 * bin.c has what happens on a miss, and how large a bin may be.
 */
#ifndef MCXT_THREAD_CACHE_H
#define MCXT_THREAD_CACHE_H

#include "heap/arena.h"
#include "heap/freed_mark.h"
#include "pages/ledger_counters.h"

/* Above SMALL_MAX a chunk comes from its request's bin or the next, so it is 3% too large. */
#define MEDIUM_STEPS_LOG2 4
#define FIRST_MEDIUM_BIN (SMALL_CLASSES + 1)

/* Writing a larger chunk takes far longer than getting it from its shard. */
#define CACHED_MAX (64 * KIB)

/* The size bin of the chunks that an arena in order of birth gets back, and does not hand out. */
#define RETURNS_BIN 0

#define CACHE_BUCKETS_LOG2 8

/* A slot has a chunk's address.  Sizes vary within a medium bin, so there the size is above it. */
#define SLOT_SIZE_SHIFT 48
#define SLOT_SIZE_UNIT 8

/* A bin that has overflowed this many times with no malloc that missed is draining. */
#define DRAINING_OVERFLOWS 3

#define INLINE_MALLOC_OFF UINT16_MAX

/* A stack of chunks.  Zeroed, it is one with no room. */
struct bin {
    uintptr_t *slots;
    uint16_t count;
    uint16_t floor; /* the inline malloc takes while `count` is above this */
    uint16_t capacity;
    uint16_t slot_cost;  /* against the thread's budget, in units of CHUNK_ALIGNMENT */
    uint32_t reciprocal; /* of its size class, for the inline free */
    uint8_t size_bin;
    uint8_t slots_log2;  /* of the length of `slots` */
    uint8_t overflows;   /* since the last miss of a malloc */
    bool has_overflowed; /* lately, so chunks are coming back to it */
    struct shard *shard; /* that it was last refilled from, or NULL */
};

struct hashed_bin {
    struct bin bin;
    struct arena *arena; /* NULL in a mixed bin */
    struct hashed_bin *next;
};

struct thread_cache {
    struct bin small[1 + SMALL_CLASSES]; /* by size class; the first has no room, ever */
    struct hashed_bin **buckets;         /* NULL until there is a hashed bin */
    struct ledger_counters *counters;    /* NULL if the thread has none of its own */

    /* For each small class, and at 0 for all larger sizes: see place/auto.h. */
    uint16_t walks_left[1 + SMALL_CLASSES];
    uint32_t unsampled_bytes;

    /* See heap_tick(). */
    int32_t frees_until_tick;
    uint8_t frees_per_tick;
    uint64_t last_tick, next_decay;

    /* See bin.c. */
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

/* Needs a chunk in the bin. */
MCXT_FAST void *bin_pop(struct bin *bin, uintptr_t address_mask)
{
    unsigned count = bin->count - 1U;
    void *chunk = (void *)(bin->slots[count] & address_mask);
    bin->count = (uint16_t)count;
    return clear_freed_mark(chunk);
}

/* Needs room in the bin, and a chunk that has the freed mark. */
MCXT_FAST void bin_push(struct bin *bin, uintptr_t slot)
{
    unsigned count = bin->count;
    bin->slots[count] = slot;
    bin->count = (uint16_t)(count + 1);
}

/* The inline malloc.  False on a miss. */
MCXT_FAST bool cache_take_small(struct thread_cache *cache, size_t size, void **chunk)
{
    if (unlikely(size > SMALL_MAX))
        return false;
    struct bin *bin = &cache->small[small_class(size)];
    if (unlikely(bin->count <= bin->floor))
        return false;
    *chunk = bin_pop(bin, UINTPTR_MAX);
    return true;
}

/* The inline free.  False, with nothing changed, on a miss or if the pointer is suspect. */
MCXT_FAST bool cache_put_small(struct thread_cache *cache, void *pointer)
{
    struct map_leaf *leaf = address_map_leaf(pointer);
    if (unlikely(!leaf))
        return false;
    const struct page_tag *tag = &leaf->tags[address_map_index(pointer)];
    struct bin *bin = &cache->small[SHARED_LOAD(tag->size_class)];
    uint32_t offset = (uintptr_t)pointer % BLOCK_UNIT + SHARED_LOAD(tag->phase) * PHASE_UNIT;
    if (unlikely(bin->count >= bin->capacity || !slab_is_multiple(offset, bin->reciprocal) ||
                 has_freed_mark(pointer)))
        return false;
    set_freed_mark(pointer);
    bin_push(bin, (uintptr_t)pointer);
    return true;
}

/* After the thread has emptied pages: the load may be ending, with few calls still to come. */
MCXT_FAST void cache_tick_soon(struct thread_cache *cache)
{
    cache->frees_until_tick = cache->frees_per_tick = 1;
}

/* The index into `walks_left`. */
MCXT_FAST size_t size_group(size_t usable)
{
    return usable <= SMALL_MAX ? usable / CHUNK_ALIGNMENT : 0;
}

/* Makes a small mixed bin one that is draining, which it stays until a malloc asks it again. */
MCXT_FAST void cache_stop_mixing(struct thread_cache *cache, size_t size_class)
{
    cache->small[size_class].floor = INLINE_MALLOC_OFF;
    cache->small[size_class].overflows = DRAINING_OVERFLOWS;
}

/* For the usable size of a chunk, up to CACHED_MAX. */
MCXT_FAST unsigned size_bin_of(size_t usable)
{
    if (usable <= SMALL_MAX)
        return (unsigned)(usable / CHUNK_ALIGNMENT);
    unsigned log2 = highest_bit(usable), steps = 1U << MEDIUM_STEPS_LOG2;
    unsigned step = (unsigned)(usable >> (log2 - MEDIUM_STEPS_LOG2)) - steps;
    return FIRST_MEDIUM_BIN + (log2 - highest_bit(SMALL_MAX)) * steps + step;
}

MCXT_FAST size_t bucket_of(const struct arena *arena, unsigned size_bin)
{
    return (((uintptr_t)arena + size_bin) * UINT64_C(0x9E3779B97F4A7C15)) >>
           (64 - CACHE_BUCKETS_LOG2);
}

/* `arena` is NULL for a mixed bin.  NULL if the thread has no such bin. */
MCXT_FAST struct bin *cache_find_bin(struct thread_cache *cache, const struct arena *arena,
                                     unsigned size_bin)
{
    if (!arena && size_bin <= SMALL_CLASSES)
        return &cache->small[size_bin];
    struct hashed_bin *hashed = cache->buckets ? cache->buckets[bucket_of(arena, size_bin)] : NULL;
    while (hashed && (hashed->arena != arena || hashed->bin.size_bin != size_bin))
        hashed = hashed->next;
    return (struct bin *)hashed;
}

MCXT_FAST uintptr_t slot_make(void *chunk, size_t usable)
{
    return (uintptr_t)chunk | (usable > SMALL_MAX ? usable / SLOT_SIZE_UNIT << SLOT_SIZE_SHIFT : 0);
}

#define SLOT_ADDRESS_MASK (((uintptr_t)1 << SLOT_SIZE_SHIFT) - 1)

/* What a draining bin has comes from pages that are about to be empty, and must not be reused. */
MCXT_FAST bool bin_can_serve(const struct bin *bin, size_t usable, size_t alignment)
{
    if (bin->count == 0 || bin->overflows >= DRAINING_OVERFLOWS)
        return false;
    uintptr_t slot = bin->slots[bin->count - 1];
    return (usable <= SMALL_MAX || (slot >> SLOT_SIZE_SHIFT) * SLOT_SIZE_UNIT >= usable) &&
           (alignment == CHUNK_ALIGNMENT || slot % alignment == 0);
}

/* A chunk with at least `usable` bytes, which is what policy_usable_size() gave; or NULL. */
MCXT_FAST void *cache_take(struct thread_cache *cache, const struct arena *arena, size_t usable,
                           size_t alignment)
{
    if (unlikely(usable > CACHED_MAX))
        return NULL;
    unsigned size_bin = size_bin_of(usable);
    struct bin *bin = cache_find_bin(cache, arena, size_bin);
    if (likely(bin && bin_can_serve(bin, usable, alignment)))
        return bin_pop(bin, SLOT_ADDRESS_MASK);
    bin = usable > SMALL_MAX ? cache_find_bin(cache, arena, size_bin + 1) : NULL;
    return bin && bin_can_serve(bin, usable, alignment) ? bin_pop(bin, SLOT_ADDRESS_MASK) : NULL;
}

/* Where a freed chunk goes. */
struct bin_key {
    struct arena *arena;
    unsigned size_bin;
};

/*
 * A small chunk goes to its mixed bin even while sites are being kept apart, as the inline free has
 * it.  Nothing is taken from that bin then, so it only gathers batches to flush.
 */
MCXT_FAST struct bin_key cache_key_for_free(const struct thread_cache *cache, struct arena *arena,
                                            bool keeps_birth_order, size_t usable)
{
    if (!arena->rule && (usable <= SMALL_MAX || !cache->walks_left[0]))
        return (struct bin_key){NULL, size_bin_of(usable)};
    return (struct bin_key){arena, keeps_birth_order ? RETURNS_BIN : size_bin_of(usable)};
}

MCXT_FAST bool bin_key_is_cached(struct bin_key key, size_t usable)
{
    return usable <= (key.size_bin == RETURNS_BIN ? SMALL_MAX : CACHED_MAX);
}

#endif
