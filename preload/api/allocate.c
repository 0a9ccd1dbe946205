/*
 * The way of a malloc that the inline path has missed.  allocate(), near the end, has the steps:
 *
 *     check's padding -> call site -> rules, or auto -> thread cache -> heap, large chunk or
 *     foreign allocator -> zeroing -> the modes' notes
 */
#include "api/allocate.h"

#include <errno.h>
#include <string.h>

#include "api/process.h"
#include "api/release.h"
#include "foreign/foreign.h"
#include "foreign/jemalloc.h"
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

/* Checking takes every chunk of the heap's to have a guard, which must be within a page of its
 * start. */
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

MCXT_FAST struct order place(const struct request *request, size_t size,
                             const struct site_node *site)
{
    struct placement placement = {.policy = process.settings.policy};
    if (unlikely(process.ruled_groups[size <= SMALL_MAX ? small_class(size) : 0]))
        placement = placement_for(size, &site, request->frame);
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
    if (likely(!placement.arena))
        placement.arena = auto_choose_arena(own_cache, size, site, request->frame);
    return (struct order){placement.policy, placement.arena, false, size};
}

static enum heap_result ask_heap(const struct request *request, struct order order, void **chunk)
{
    struct heap_request wanted = {order.arena, order.size, request->alignment,
                                  .zeroed = request->zeroed};
    enum heap_result result = heap_allocate(&wanted, chunk);
    if (likely(result == HEAP_DONE))
        auto_note_refill(&wanted, request->frame);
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

MCXT_FAST void *place_and_obtain(const struct request *request, size_t size,
                                 const struct site_node *site)
{
    struct order order = place(request, max_size(size, 1), site);
    void *chunk = NULL;
    if (likely(!policy_is_foreign(order.policy) && !order.is_large))
        chunk = cache_take(own_cache, key_of_arena(order.arena), order.size, request->alignment);
    if (likely(chunk))
        return request->zeroed ? clear_used(chunk, size) : chunk;

    /* Copies, so that the originals can stay in registers on a hit. */
    struct request missed_request = *request;
    struct order missed_order = order;
    return obtain(&missed_request, &missed_order);
}

static MCXT_SLOW void *take_small(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    size_t usable = align_up(size, CHUNK_ALIGNMENT);
    ASSUME(usable <= SMALL_MAX);
    return auto_take_cached(own_cache, usable, (struct frame){pc, sp, fp});
}

static MCXT_SLOW void *take_medium(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    size_t usable = align_up(size + CHUNK_HEADER, CHUNK_ALIGNMENT) - CHUNK_HEADER;
    ASSUME(usable > SMALL_MAX);
    return auto_take_cached(own_cache, usable, (struct frame){pc, sp, fp});
}

/* A short cut through those steps, for a hit in the thread cache when all is left to `auto`. */
MCXT_FAST void *take_cached(size_t size, struct frame frame)
{
    bool is_small = size <= SMALL_MAX;
    if (unlikely(size - 1 >= CACHED_MAX || process.settings.policy != POLICY_AUTO ||
                 process.ruled_groups[is_small ? small_class(size) : 0]))
        return NULL;
    return (is_small ? take_small : take_medium)(size, frame.pc, frame.sp, frame.fp);
}

MCXT_FAST bool is_checked(const struct request *request, unsigned modes)
{
    return modes & MODE_CHECK && request->alignment <= BLOCK_UNIT &&
           (!policy_is_foreign(process.settings.policy) || process.has_rules);
}

/* Where `modes` is a constant, the compiler leaves out all that belongs to the others. */
MCXT_FAST void *allocate(const struct request *request, unsigned modes)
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
    void *chunk;
    if (modes && request->alignment == CHUNK_ALIGNMENT && !request->zeroed &&
        cache_take_small(own_cache, size, &chunk))
        ;
    else if (unlikely(!(chunk = place_and_obtain(request, size, site))))
        return NULL;

    if (modes & MODE_WATCH)
        watch_note(chunk, request->size, request->frame);
    if (is_checked(request, modes) && address_map_get(chunk))
        chunk = check_enclose(chunk, request->alignment, request->size, site);
    if (modes & MODE_PERTURB && !request->zeroed)
        memset(chunk, ~process_perturb_byte(), request->size);
    return chunk;
}

static MCXT_SLOW void *allocate_with_any_modes(const struct request *request)
{
    unsigned modes = process_modes();
    if (unlikely(modes & MODE_UNSTARTED)) {
        if (!process_start())
            return large_allocate_standalone(request->size, request->alignment) ?: out_of_memory();
        modes = process_modes();
    }
    bool has_claimed = modes & MODE_BACKGROUND && parking_claim();
    void *chunk = allocate(request, modes);
    if (modes & MODE_BACKGROUND)
        background_end_call(has_claimed, request->frame.pc);
    return chunk;
}

void *allocate_request(const struct request *request)
{
    size_t size = request->size + request->room_to_grow;
    void *chunk = likely(!process_modes() && request->alignment == CHUNK_ALIGNMENT)
                      ? take_cached(size, request->frame)
                      : NULL;
    if (unlikely(!chunk))
        return allocate_with_any_modes(request);
    return request->zeroed ? clear_used(chunk, size) : chunk;
}

/* Two copies for malloc itself: with no mode on, and with the one that is meant for production. */

static MCXT_SLOW void *allocate_size_with_modes(size_t size, uintptr_t pc, uintptr_t sp,
                                                uintptr_t fp)
{
    if (likely(process_modes() == MODE_WATCH))
        return allocate(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}},
                        MODE_WATCH);
    return allocate_with_any_modes(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}});
}

static MCXT_SLOW void *allocate_size_slowly(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    return allocate(&(struct request){size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}}, 0);
}

void *allocate_size(size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    if (unlikely(process_modes()))
        return allocate_size_with_modes(size, pc, sp, fp);
    void *chunk = take_cached(size, (struct frame){pc, sp, fp});
    return likely(chunk) ? chunk : allocate_size_slowly(size, pc, sp, fp);
}
