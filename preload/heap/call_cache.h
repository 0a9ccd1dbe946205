/*
 * The bins that a thread's recent calls have led to, so that most need no frame walk.
 *
 * A walk and the search for its bin are nine loads that each wait for the last, and in a real
 * program most of them miss the first-level cache: 50 ns.  But a call that has the same return
 * address and stack pointer as an earlier one nearly always has the same callers too, and three
 * loads that do not wait for each other can confirm that.
 */
#ifndef MCXT_CALL_CACHE_H
#define MCXT_CALL_CACHE_H

#include "heap/thread_cache.h"
#include "pages/meta.h"

/* What chose a call's bin, and so for how long the choice holds. */
enum call_kind {
    CALL_MIXED,  /* until the thread keeps the sites of its size apart */
    CALL_WALKED, /* until it stops doing so; each call uses up a walk */
    CALL_RULED
};

struct recent_call {
    uintptr_t pc, sp;
    struct bin *bin;
    uint32_t version; /* site_version at the time */
    uint16_t size;
    uint8_t kind;
    uint8_t range; /* to cut from, plus 1, and then `bin` only gives the size; or 0 */
    struct site_trail trail;
};

_Static_assert(sizeof(struct recent_call) == CACHE_LINE, "a call takes one line");

/* With two ways, this has 93 to 99% of the calls of most interpreters, and 70% of a compiler's. */
#define CALL_SETS (META_MAX_SIZE / sizeof(struct recent_call))

MCXT_FAST size_t call_set(size_t size, struct frame frame)
{
    uint32_t hash = (uint32_t)(frame.pc + (frame.sp << 9) + (size << 20)) * 0x9E3779B1U;
    return (uint64_t)hash * CALL_SETS >> 32;
}

MCXT_FAST bool call_matches(const struct recent_call *call, size_t size, struct frame frame)
{
    return call->pc == frame.pc && call->sp == frame.sp && call->size == size &&
           call->version == atomic_load_explicit(&site_version, memory_order_acquire) &&
           site_trail_matches(&call->trail, frame.sp);
}

/* For a small size, rounded up if all in its class are placed alike.  NULL on a miss. */
MCXT_FAST void *call_cache_take(struct thread_cache *cache, size_t size, struct frame frame)
{
    if (!cache->calls[0])
        return NULL;
    size_t set = call_set(size, frame);
    const struct recent_call *call = &cache->calls[0][set];
    if (!call_matches(call, size, frame) &&
        !call_matches(call = &cache->calls[1][set], size, frame))
        return NULL;
    struct bin *bin = call->bin;
    if (unlikely(!bin_can_serve(bin, CHUNK_ALIGNMENT, CHUNK_ALIGNMENT)) && !call->range)
        return NULL;
    if (likely(call->kind != CALL_RULED)) {
        int32_t *walks_left = &cache->walks_left[bin->size_bin];
        if (unlikely((*walks_left > 0) != (call->kind == CALL_WALKED)))
            return NULL;
        *walks_left -= call->kind == CALL_WALKED;
    }
    if (unlikely(call->range))
        return range_cut(&cache->ranges[call->range - 1], class_size(bin->size_bin));
    return bin_pop(bin, UINTPTR_MAX);
}

/*
 * Whether to remember a call that has missed.  Noting its trail doubles the cost of a walk, and is
 * wasted where many sites have frames of one size and keep pushing each other out.
 */
MCXT_FAST bool call_cache_is_due(struct thread_cache *cache)
{
    return cache != &no_cache && ++cache->calls_missed % 8 == 0;
}

/* Remembers a call that `call->bin` has served.  It passes the gate by itself, if it has to. */
void call_cache_add(struct thread_cache *cache, const struct recent_call *call);

/* Needs the gate, and must come before any bin is removed. */
void call_cache_drop(struct thread_cache *cache);

#endif
