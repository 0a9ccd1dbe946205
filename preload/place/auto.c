#include "place/auto.h"

#include "pages/page_heap.h"

/* Walks for each chunk's worth of growth: enough if one allocation in this many lives on. */
#ifdef MCXT_ABLATE_SITES
#define WALKS_PER_CHUNK 0 /* for the benchmarks, to show what sites are worth */
#else
#define WALKS_PER_CHUNK 24
#endif

/* Walks are saved up for only so much growth, so that they end soon after it does. */
#define SAVED_GROWTH (64 * KIB)
#define SAVED_CHUNKS_LEAST 256

/* A class that has been turning over must grow by this much before it walks again. */
#define OWED_GROWTH (16 * KIB)

/* The sizes above SMALL_MAX save up their walks together, as if their chunks had this one. */
#define TYPICAL_MEDIUM_CHUNK (2 * SMALL_MAX)

/* A class is left alone until it holds this much: a small heap has nothing to gain. */
#define SAMPLING_START (16 * KIB)

/* Growth between samples.  In proportion to the heap, so that only its main sites stand out. */
#define SAMPLE_INTERVAL_MIN (4 * KIB)
#define SAMPLE_INTERVAL_MAX (256 * KIB)
#define SAMPLE_INTERVAL_DIVISOR 1024

/* Samples before a frame's unwind table is read, and before a site counts as busy in a class. */
#define SAMPLES_PER_FRAME 2
#define SAMPLES_PER_CLASS 3

/* Half a page, and room for ten times the sites that are busy in a large program. */
#define CANDIDATE_SLOTS_LOG2 9

/* More than one, or two keys that took turns at a slot would cancel each other for ever. */
#define CLASHES_PER_DECREMENT 3

_Static_assert(MOST_GROUPED == SMALL_MAX && LEAST_GROUPED == BUMP_MIN_PACKED,
               "a chunk has the same size in the cohort as in a slab");

struct candidate {
    uint16_t tag;
    uint16_t samples;
};

static struct candidate candidates[1 << CANDIDATE_SLOTS_LOG2]; /* under site_lock */

static _Atomic bool has_busy_sites[CLASS_COUNT];

/*
 * Counts a sample.  Other keys that hash to the slot lower its count, so only frequent ones pass.
 */
static bool is_frequent(uintptr_t a, uintptr_t b, unsigned samples_needed)
{
    uint64_t hash = (a * UINT64_C(0xD6E8FEB86659FD93) ^ b) * UINT64_C(0x9E3779B97F4A7C15);
    struct candidate *slot = &candidates[hash >> (64 - CANDIDATE_SLOTS_LOG2)];
    uint16_t tag = (uint16_t)(hash >> 32);
    if (slot->samples == 0)
        slot->tag = tag;
    if (slot->tag != tag) {
        static unsigned clashes;
        slot->samples -= ++clashes % CLASHES_PER_DECREMENT == 0;
        return false;
    }
    if (++slot->samples < samples_needed)
        return false;
    slot->samples = 0;
    return true;
}

/* Frames are added one at a time because reading unwind tables makes them resident. */
static struct site_slot *add_if_frequent(struct site_slot *parent, uintptr_t pc, void *unused)
{
    struct site_spare spare;
    (void)unused;
    if (!is_frequent(parent ? parent->key : 0, pc, SAMPLES_PER_FRAME))
        return NULL;
    struct site_slot *slot = site_add(parent, pc, &spare);
    return slot == &spare.slot ? NULL : slot;
}

/* Needs site_lock.  Generated code has too many addresses to be worth arenas. */
static void sample(struct frame frame, unsigned size_class)
{
    struct site_node *site = site_walk(frame, add_if_frequent, NULL);
    if (!site || !site->is_last || !site->module ||
        !is_frequent((uintptr_t)site, size_class, SAMPLES_PER_CLASS))
        return;
    struct arena *arena = site->arena;
    if (!arena && (arena = arena_create(common_arena.policy, 0, NULL))) {
        arena_add_site(arena, site);
        site->arena = arena;
    }
    if (!arena || arena->busy_classes[size_class / 64] >> size_class % 64 & 1)
        return;
    arena->busy_classes[size_class / 64] |= (uint64_t)1 << size_class % 64;
    has_busy_sites[size_class] = true;
    site_version++;
}

/* Reading unwind tables takes system calls, so no thread waits here for another's sample. */
static void sample_if_due(struct thread_cache *cache, const struct heap_request *request,
                          struct frame frame)
{
    size_t interval =
        min_size(max_size(pages_heap_size() / SAMPLE_INTERVAL_DIVISOR, SAMPLE_INTERVAL_MIN),
                 SAMPLE_INTERVAL_MAX);
    cache->unsampled_bytes += (uint32_t)request->grown_bytes;
    if (cache->unsampled_bytes < interval || !gate_enter())
        return;
    cache->unsampled_bytes = 0;
    if (lock_try(&site_lock)) {
        sample(frame, policy_class(common_arena.policy, request->size));
        lock_release(&site_lock);
    }
    gate_leave();
}

/* What a bound in bytes is counted in. */
static size_t typical_chunk(const struct heap_request *request)
{
    return request->size <= SMALL_MAX ? request->size : TYPICAL_MEDIUM_CHUNK;
}

static void earn_walks(struct thread_cache *cache, const struct heap_request *request)
{
    size_t group = size_group(request->size);
    size_t most = max_size(SAVED_GROWTH / typical_chunk(request), SAVED_CHUNKS_LEAST);
    size_t chunks = max_size(request->grown_bytes / request->size, 1);
    int32_t walks = cache->walks_left[group] + WALKS_PER_CHUNK * (int32_t)chunks;
    cache->walks_left[group] =
        walks < 0 ? walks : (int32_t)min_size((size_t)walks, WALKS_PER_CHUNK * most);
    if (group && walks > 0)
        cache_stop_mixing(cache, group);
}

/* Calls that have not walked are charged too, or a trickle of faults would keep the walks going. */
static void charge_batch(struct thread_cache *cache, const struct heap_request *request)
{
    int32_t *walks_left = &cache->walks_left[size_group(request->size)];
    if (*walks_left * (int64_t)typical_chunk(request) > -WALKS_PER_CHUNK * (int64_t)OWED_GROWTH)
        *walks_left -= (int32_t)request->batch_count;
}

static void create_cohort_arena(void)
{
    if (!gate_enter())
        return;
    if (lock_try(&site_lock)) {
        if (!cohort_arena)
            cohort_arena = arena_create(POLICY_BUMP, 0, "cohort");
        site_version++;
        lock_release(&site_lock);
    }
    gate_leave();
}

/* A later burst fills the holes that the last has left, with no page faults to earn its walks. */
static void keep_groups_apart(struct thread_cache *cache, uint32_t bands)
{
    if (!cohort_arena)
        create_cohort_arena();
    for (size_t size = LEAST_GROUPED; size <= MOST_GROUPED; size += CHUNK_ALIGNMENT) {
        if (bands_have(bands, size)) {
            cache->walks_left[size_group(size)] = (int32_t)(WALKS_PER_CHUNK * LEARNER_STEP / size);
            cache_stop_mixing(cache, size_group(size));
        }
    }
}

/* The learner must see a whole row of calls, but need not slow the frees in between. */
static void pause_inline_malloc(struct thread_cache *cache)
{
    for (unsigned i = 0; i < SMALL_CLASSES; i++) {
        cache->paused_classes |= (uint64_t) !(cache->small[1 + i].floor & INLINE_MALLOC_OFF) << i;
        cache->small[1 + i].floor |= INLINE_MALLOC_OFF;
    }
}

static void resume_inline_malloc(struct thread_cache *cache)
{
    for (; cache->paused_classes; cache->paused_classes &= cache->paused_classes - 1) {
        struct bin *bin = &cache->small[1 + lowest_bit(cache->paused_classes)];
        if (bin->overflows < DRAINING_OVERFLOWS)
            bin->floor &= ~INLINE_MALLOC_OFF;
    }
}

void auto_note_birth(void *chunk, struct frame frame)
{
    const struct span *span = address_map_get(chunk);
    bool is_ours = span && span_is_block(span) && !span_shard(span)->arena->rule;
    learner_note_birth(is_ours ? chunk : NULL, is_ours ? block_usable_size(span, chunk) : 0, frame);
    if (!learner_wants_births() && own_cache != &no_cache)
        resume_inline_malloc(own_cache);
}

static void note_burst(struct thread_cache *cache)
{
    uint32_t bands = atomic_load_explicit(&lesson_bands, memory_order_relaxed);
    if (bands)
        keep_groups_apart(cache, bands);
    if (learner_wants_births())
        pause_inline_malloc(cache);
}

void auto_note_refill(const struct heap_request *request, const struct frame *frame)
{
    struct thread_cache *cache = own_cache;
    bool is_common = !request->arena || request->arena == &common_arena;
    if (cache == &no_cache || (!is_common && request->arena->rule))
        return;
    if (!request->arena)
        charge_batch(cache, request);
    if (unlikely(request->is_in_burst))
        note_burst(cache);
    if (!request->grown_bytes)
        return;
    if (request->held_bytes >= SAMPLING_START && is_common)
        sample_if_due(cache, request, *frame);
    if (request->held_bytes >= SAMPLING_START ||
        has_busy_sites[policy_class(common_arena.policy, request->size)])
        earn_walks(cache, request);
}
