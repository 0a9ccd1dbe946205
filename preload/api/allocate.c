/*
 * The way of a malloc that the inline path has missed.  allocate(), near the end, has the steps:
 *
 *     check's padding -> call site -> rules, or auto -> thread cache -> heap, large chunk or
 *     foreign allocator -> zeroing -> the modes' notes
 *
 * take_cached() goes straight to the thread cache, where the outcome of the steps before is known.
 */
#include "api/allocate.h"

#include <errno.h>
#include <string.h>

#include "api/process.h"
#include "api/release.h"
#include "foreign/foreign.h"
#include "foreign/jemalloc.h"
#include "heap/call_cache.h"
#include "heap/clear.h"
#include "heap/context_types.h"
#include "heap/large.h"
#include "modes/background/background.h"
#include "modes/check/check.h"
#include "modes/watch/watch.h"
#include "pages/page_heap.h"
#include "place/auto.h"
#include "place/placement.h"

void *out_of_memory(void)
{
    errno = ENOMEM;
    return NULL;
}

/* What is asked of an allocator, once the request has been padded and placed. */
struct order {
    enum policy policy;
    struct arena *arena; /* NULL if the policy is foreign, or any of its chunks will do */
    bool is_large;
    size_t size;
};

/*
 * Checking takes every chunk of the heap's to have a guard, which must be within a page of its
 * start.
 */
MCXT_FAST bool is_too_aligned(const struct request *request)
{
    return request->alignment > BLOCK_UNIT &&
           (request->alignment > PAGES_ALIGNMENT_MAX || process_modes() & MODE_CHECK);
}

/* Between page-aligned chunks a header would take a whole page. */
MCXT_FAST bool gets_own_pages(enum policy policy, size_t size, size_t alignment)
{
    return size > policy_chunk_limit(policy) || alignment > BLOCK_UNIT ||
           (policy == POLICY_AUTO && (alignment == BLOCK_UNIT || suits_own_pages(size)));
}

/* A call's site, which is looked up at most once, and only if something asks. */
struct origin {
    const struct site_node *site;
    bool is_known;
    struct recent_call call; /* its trail is lost if the call must not be remembered */
};

MCXT_FAST const struct site_node *site_of(const struct request *request, struct origin *origin,
                                          bool may_ask)
{
    struct frame frame = request->frame;
    if (!origin->is_known)
        origin->site = site_trace(&frame, may_ask, &origin->call.trail);
    origin->is_known = true;
    return origin->site;
}

/* Rules must be followed exactly, where auto can do with a good guess at the site. */
MCXT_FAST struct placement place_by_rules(const struct request *request, size_t size,
                                          struct origin *origin)
{
    const struct site_node *site = placement_needs_sites() ? site_of(request, origin, true) : NULL;
    struct placement placement = placement_for(size, site, request->frame);
    if (!placement.is_settled || !origin->call.trail.is_exact)
        origin->call.trail.length = TRAIL_LOST;
    origin->call.kind = placement.arena ? CALL_RULED : CALL_MIXED;
    return placement;
}

MCXT_FAST bool is_ruled(size_t size)
{
    return process.ruled_groups[size <= SMALL_MAX ? small_class(size) : 0];
}

MCXT_FAST struct order place(const struct request *request, size_t size, struct origin *origin)
{
    struct placement placement = {.policy = process.settings.policy};
    if (unlikely(is_ruled(size)))
        placement = place_by_rules(request, size, origin);
    if (unlikely(is_too_aligned(request)) && placement.policy != POLICY_SYSTEM)
        placement.policy = POLICY_JEMALLOC;
    if (unlikely(policy_is_foreign(placement.policy)))
        return (struct order){.policy = placement.policy, .size = size};

    /* A packed slab's chunks are as aligned as their size is. */
    size_t rounded =
        request->alignment > CHUNK_ALIGNMENT ? align_up(size, request->alignment) : size;
    if (unlikely(gets_own_pages(placement.policy, rounded, request->alignment)))
        return (struct order){placement.policy, placement.arena, true, size};

    size = policy_usable_size(placement.policy, rounded);
    if (!placement.arena && auto_keeps_apart(own_cache, size)) {
        const struct site_node *site = site_of(request, origin, false);
        placement.arena = auto_choose_arena(own_cache, size, request->alignment, site);
        origin->call.kind = CALL_WALKED;
    }
    return (struct order){placement.policy, placement.arena, false, size};
}

static enum heap_result ask_heap(const struct request *request, struct order order, void **chunk)
{
    struct heap_request wanted = {order.arena, order.size, request->alignment,
                                  .zeroed = request->zeroed};
    enum heap_result result = heap_allocate(&wanted, chunk);
    if (likely(result == HEAP_DONE))
        auto_note_refill(&wanted, &request->frame);
    return result;
}

/* Checking looks for a large chunk at the start of its span. */
static enum heap_result ask_for_large(const struct request *request, struct order order,
                                      void **chunk)
{
    size_t alignment = max_size(request->alignment, process_modes() & MODE_CHECK ? BLOCK_UNIT : 0);
    return large_allocate(
        &(struct heap_request){order.arena, order.size, alignment, .zeroed = request->zeroed},
        chunk);
}

/* Only those who know where the pages came from can leave a zeroed chunk untouched. */
static enum heap_result ask(const struct request *request, struct order order, void **chunk)
{
    if (policy_is_foreign(order.policy))
        return foreign_allocate(order.policy, order.size, request->alignment, request->zeroed,
                                chunk);
    return (order.is_large ? ask_for_large : ask_heap)(request, order, chunk);
}

/* Under a ulimit, what one allocator has in stock is what another lacks. */
static MCXT_COLD void give_up_all_stock(void)
{
    if (!gate_enter())
        return;
    heap_trim();
    pages_unmap_unused();
    jemalloc_trim();
    gate_leave();
}

/* The one place that tries again.  Any other arena may lack a shard that the common one has. */
static MCXT_COLD enum heap_result ask_again(const struct request *request, struct order order,
                                            void **chunk)
{
    release_quarantine();
    enum heap_result result = ask(request, order, chunk);
    if (result != HEAP_FAILED)
        return result;
    give_up_all_stock();
    result = ask(request, order, chunk);
    if (result != HEAP_FAILED || !order.arena || order.is_large)
        return result;
    order.is_large = order.size > policy_chunk_limit(common_arena.policy);
    order.arena = NULL;
    if (!order.is_large)
        order.size =
            policy_usable_size(common_arena.policy, align_up(order.size, request->alignment));
    return ask(request, order, chunk);
}

/* For a miss of the thread cache.  NULL sets errno. */
static MCXT_SLOW void *obtain(const struct request *request, const struct order *order)
{
    void *chunk;
    enum heap_result result = ask(request, *order, &chunk);
    if (unlikely(result == HEAP_FAILED))
        result = ask_again(request, *order, &chunk);
    if (likely(result == HEAP_DONE)) {
        release_deferred();
        return chunk;
    }
    chunk =
        result == HEAP_REFUSED ? large_allocate_standalone(order->size, request->alignment) : NULL;
    return chunk ? chunk : out_of_memory();
}

/* By which the call cache knows a small size. */
MCXT_FAST size_t size_of_call(size_t size)
{
    return align_up(size, process.size_step);
}

MCXT_FAST void remember(const struct request *request, size_t size, struct recent_call *call,
                        struct bin *bin)
{
    if (likely(call->trail.length == TRAIL_LOST) || bin->size_bin > SMALL_CLASSES ||
        request->alignment > CHUNK_ALIGNMENT ||
        (call->kind == CALL_MIXED && !is_ruled(max_size(size, 1))))
        return;
    call->pc = request->frame.pc;
    call->sp = request->frame.sp;
    call->size = (uint16_t)size_of_call(size);
    call->bin = bin;
    call_cache_add(own_cache, call);
}

/* From the thread's cache.  NULL on a miss. */
MCXT_FAST void *take_as_ordered(const struct request *request, size_t size, struct order order,
                                struct recent_call *call)
{
    struct thread_cache *cache = own_cache;
    struct range *range = cache_find_range(cache, order.arena, request->alignment);
    if (unlikely(range)) {
        void *chunk = range_cut(range, order.size);
        call->range = (uint8_t)(range - cache->ranges + 1);
        if (chunk && order.size <= SMALL_MAX)
            remember(request, size, call, &cache->small[small_class(order.size)]);
        return chunk;
    }
    struct bin *bin = cache_find_chunk(cache, order.arena, order.size, request->alignment);
    if (!bin)
        return NULL;
    void *chunk = bin_pop(bin, SLOT_ADDRESS_MASK);
    call->range = 0;
    remember(request, size, call, bin);
    return chunk;
}

/* `site` is NULL if the caller has not looked. */
MCXT_FAST void *place_and_obtain(const struct request *request, size_t size,
                                 const struct site_node *site)
{
    struct origin origin;
    origin.site = site;
    origin.is_known = site;
    origin.call.version = atomic_load_explicit(&site_version, memory_order_acquire);
    origin.call.kind = CALL_MIXED;
    origin.call.trail.length =
        !site && size <= SMALL_MAX && call_cache_is_due(own_cache) ? 0 : TRAIL_LOST;
    origin.call.trail.is_exact = true;

    struct order order = place(request, max_size(size, 1), &origin);
    void *chunk = likely(!policy_is_foreign(order.policy) && !order.is_large)
                      ? take_as_ordered(request, size, order, &origin.call)
                      : NULL;
    if (!chunk) {
        /* Copies, so that the compiler can keep the originals in registers and fold them. */
        struct request request_copy = *request;
        struct order order_copy = order;
        return obtain(&request_copy, &order_copy);
    }
    return request->zeroed ? clear_used(chunk, size) : chunk;
}

/* A medium chunk, when any of its size will do. */
MCXT_FAST void *take_medium(size_t size)
{
    size_t usable = align_up(size + CHUNK_HEADER, CHUNK_ALIGNMENT) - CHUNK_HEADER;
    ASSUME(usable > SMALL_MAX);
    struct thread_cache *cache = own_cache;
    if (process.settings.policy != POLICY_AUTO || is_ruled(usable) ||
        auto_keeps_apart(cache, usable))
        return NULL;
    struct bin *bin = cache_find_chunk(cache, NULL, usable, CHUNK_ALIGNMENT);
    return bin ? bin_pop(bin, SLOT_ADDRESS_MASK) : NULL;
}

/* The two short cuts through those steps, for hits in the thread cache.  NULL on a miss. */
MCXT_FAST void *take_cached(size_t size, struct frame frame)
{
    if (likely(size <= SMALL_MAX))
        return call_cache_take(own_cache, size_of_call(size), frame);
    return size <= CACHED_MAX ? take_medium(size) : NULL;
}

MCXT_FAST unsigned thread_modes(void)
{
    return process_modes() | (unlikely(learner_wants_births()) ? MODE_SURVEY : 0);
}

MCXT_FAST bool is_checked(const struct request *request, unsigned modes)
{
    return modes & MODE_CHECK && request->alignment <= BLOCK_UNIT &&
           (!policy_is_foreign(process.settings.policy) || process.has_rules);
}

MCXT_FAST void *allocate(const struct request *request, unsigned modes, bool has_missed)
{
    if (unlikely(request->size > REQUEST_MAX))
        return out_of_memory();
    size_t size = request->size + request->room_to_grow;
    const struct site_node *site = NULL;
    if (is_checked(request, modes)) {
        size = check_padded_size(request->alignment, size);
        site = site_get(request->frame);
    }

    /* The modes turn the inline path off, in order to see every call.  So it is tried here. */
    void *chunk = NULL;
    if (!has_missed && request->alignment == CHUNK_ALIGNMENT && !request->zeroed &&
        !cache_take_small(own_cache, size, &chunk))
        chunk = take_cached(size, request->frame);
    if (!chunk && unlikely(!(chunk = place_and_obtain(request, size, site))))
        return NULL;

    if (modes & MODE_SURVEY)
        auto_note_birth(chunk, request->frame);
    if (modes & MODE_WATCH)
        watch_note(chunk, request->size, request->frame);
    if (is_checked(request, modes) && address_map_get(chunk))
        chunk = check_enclose(chunk, request->alignment, request->size, site);
    if (modes & MODE_PERTURB && !request->zeroed)
        memset(chunk, ~process_perturb_byte(), request->size);
    return chunk;
}

static MCXT_SLOW void *allocate_in_full(const struct request *request)
{
    if (unlikely(process_modes() & MODE_UNSTARTED) && !process_start())
        return large_allocate_standalone(request->size, request->alignment) ?: out_of_memory();
    unsigned modes = thread_modes();
    bool has_claimed = modes & MODE_BACKGROUND && parking_claim();
    void *chunk = allocate(request, modes, !modes);
    if (modes & MODE_BACKGROUND)
        background_end_call(has_claimed, request->frame.pc);
    return chunk;
}

void *allocate_request(const struct request *request)
{
    size_t size = request->size + request->room_to_grow;
    void *chunk = likely(!thread_modes() && request->alignment == CHUNK_ALIGNMENT)
                      ? take_cached(size, request->frame)
                      : NULL;
    if (unlikely(!chunk))
        return allocate_in_full(request);
    return request->zeroed ? clear_used(chunk, size) : chunk;
}

/*
 * The rest is the same for malloc itself.  Each function ends in a jump to the next, so that a hit
 * saves few registers: that halves its instructions.
 */

static MCXT_SLOW void *allocate_size_in_full(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    return allocate_in_full(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}});
}

/* The same pipeline, compiled for the commonest misses. */
static MCXT_SLOW void *place_small(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ASSUME(size <= SMALL_MAX);
    return allocate(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}}, 0, true);
}

static MCXT_SLOW void *place_larger(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ASSUME(size > SMALL_MAX);
    return allocate(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}}, 0, true);
}

static MCXT_SLOW void *allocate_medium(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ASSUME(size > SMALL_MAX);
    void *chunk = take_cached(size, (struct frame){pc, sp, fp});
    return likely(chunk) ? chunk : place_larger(size, pc, sp, fp);
}

static MCXT_SLOW void *noted(void *chunk, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    watch_note_any(chunk, size, pc, sp, fp);
    return chunk;
}

static MCXT_SLOW void *place_watched(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    ASSUME(size <= SMALL_MAX);
    struct request request = {size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}};
    return allocate(&request, MODE_WATCH, true);
}

/* Watching is the one mode that is meant for production. */
static MCXT_SLOW void *allocate_watched(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    if (size > SMALL_MAX)
        return allocate_size_in_full(size, pc, sp, fp);
    void *chunk;
    if (!cache_take_small(own_cache, size, &chunk) &&
        !(chunk = take_cached(size, (struct frame){pc, sp, fp})))
        return place_watched(size, pc, sp, fp);
    return likely(watch_try_note(chunk, size)) ? chunk : noted(chunk, size, pc, sp, fp);
}

void *allocate_size(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    unsigned modes = thread_modes();
    if (unlikely(modes))
        return (modes == MODE_WATCH ? allocate_watched : allocate_size_in_full)(size, pc, sp, fp);
    if (size > SMALL_MAX)
        return allocate_medium(size, pc, sp, fp);
    void *chunk = take_cached(size, (struct frame){pc, sp, fp});
    return likely(chunk) ? chunk : place_small(size, pc, sp, fp);
}
