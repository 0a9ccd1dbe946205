#include "heap/cohort.h"

#include "bump_packed.h"
#include "heap/ownership.h"
#include "heap/refill.h"
#include "heap/residency.h"
#include "heap/route.h"

/* The benchmarks build without it, to show what it is worth. */
#ifdef MCXT_ABLATE_LEARNING
#define LEARNS false
#else
#define LEARNS true
#endif

/* A review visits every block, so a drop must be a quarter of the heap, and worth the visit. */
#define DROP_MIN (4 * MIB)
#define DROP_DIVISOR 4

/* A few blocks' worth of allocation with no freeing to match shows that the drop is over. */
#define REGROWTH_MIN (256 * KIB)

/*
 * Survivors are scattered if they pin this many times their size, and this share of the peak.
 * Order leaves about three times, and a smaller share is only what was placed before the route.
 */
#define SCATTER_FACTOR 3
#define PINNED_DIVISOR 8

/* The members of a group survive at one rate, give or take the chance in a few hundred. */
#define TOLERANCE_PERCENT 150

/* Under this, the stream's bitmaps and slower paths would cost what a cohort could gain. */
#define WASTE_MIN (2 * MIB)

/*
 * A stream that pins this much more than the slabs did was a wrong guess.  Mixing unrelated
 * sizes costs less, and is cheaper to bear than leaving the stream's holes unused.
 */
#define FAILURE_PERCENT 125

/* Where the slabs pinned most of the burst already, a stream cannot do a quarter worse. */
#define NEARLY_ALL_PERCENT 90

/* Drops to sit out after a wrong guess.  It doubles, so that wrong guesses grow ever rarer. */
#define PATIENCE_MIN 4
#define PATIENCE_MAX 1024

#define RATIO_BITS 16

/* What a drop has left in some blocks. */
struct remains {
    size_t live, resident, peak;
};

static void add_block(struct block *block, void *argument)
{
    struct remains *remains = argument;
    const struct span *span = span_of_block(block);
    if (block_is_current(block))
        return;
    remains->live += span_live_bytes(span);
    remains->resident += max_size(residency_bytes(span), span_live_bytes(span));
}

static struct remains remains_of(struct lane *lane)
{
    struct remains remains = {.peak = lane->peak_bytes};
    context_visit_blocks(&lane->context, add_block, &remains);
    return remains;
}

static void add_remains(struct remains *sum, struct remains more)
{
    *sum = (struct remains){sum->live + more.live, sum->resident + more.resident,
                            sum->peak + more.peak};
}

/* In fixed point, because a program may trap floating-point exceptions, or test their flags. */
static uint64_t ratio(size_t part, size_t whole)
{
    return ((uint64_t)part << RATIO_BITS) / max_size(whole, 1);
}

static uint64_t percent_of(uint64_t value, unsigned percent)
{
    return value * percent / 100;
}

static uint64_t survival_rate(struct remains remains)
{
    return ratio(remains.live, remains.peak);
}

static struct pinning pinning_of(struct remains remains)
{
    return (struct pinning){.per_live_byte = ratio(remains.resident, remains.live),
                            .per_peak_byte = ratio(remains.resident, remains.peak)};
}

static bool is_scattered(struct remains remains)
{
    return remains.live > 0 && remains.resident >= SCATTER_FACTOR * remains.live &&
           remains.resident >= remains.peak / PINNED_DIVISOR;
}

/* The stream would round the smallest class up to twice its size. */
static bool may_join(const struct lane *lane)
{
    return lane->arena != &common_arena && arena_is_kin(lane->arena) &&
           class_size(lane->size_class) >= BUMP_MIN_PACKED;
}

/* The survival rate of the slab that wastes the most, or 0 if none is scattered. */
static uint64_t leading_rate(struct heap *heap)
{
    struct remains worst = {0};
    for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
        struct remains remains = may_join(lane) ? remains_of(lane) : (struct remains){0};
        if (is_scattered(remains) && remains.resident - remains.live > worst.resident - worst.live)
            worst = remains;
    }
    return survival_rate(worst);
}

static bool is_not_far_below(uint64_t value, uint64_t other)
{
    return percent_of(value, TOLERANCE_PERCENT) >= other;
}

static bool survives_at(struct remains remains, uint64_t rate)
{
    return is_scattered(remains) && is_not_far_below(survival_rate(remains), rate) &&
           is_not_far_below(rate, survival_rate(remains));
}

static struct lane *make_stream(struct heap *heap)
{
    lock_acquire(&site_lock);
    if (!cohort_arena)
        cohort_arena = arena_create(POLICY_BUMP, NULL, "cohort");
    struct arena *arena = cohort_arena;
    lock_release(&site_lock);
    return arena ? lane_get(heap, arena, CLASS_MIXED) : NULL;
}

/* For the report: a site is listed once, whichever threads enrol it. */
static void list_site(struct arena *member)
{
    lock_acquire(&site_lock);
    if (!member->has_joined_cohort && member->sites)
        arena_add_site(cohort_arena, member->sites->node);
    member->has_joined_cohort = true;
    lock_release(&site_lock);
}

static void form(struct heap *heap)
{
    struct cohort *cohort = &heap->cohort;
    uint64_t rate = leading_rate(heap);
    struct remains total = {0};
    unsigned members = 0;
    for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
        struct remains remains = may_join(lane) ? remains_of(lane) : (struct remains){0};
        if (survives_at(remains, rate)) {
            add_remains(&total, remains);
            members++;
        }
    }
    bool is_worthwhile = members > 1 && total.resident - total.live >= WASTE_MIN;
    struct lane *stream = is_worthwhile ? make_stream(heap) : NULL;
    for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
        lane->stream =
            stream && may_join(lane) && survives_at(remains_of(lane), rate) ? stream : NULL;
        if (lane->stream)
            list_site(lane->arena);
    }
    if (stream)
        *cohort = (struct cohort){
            .stream = stream, .in_slabs = pinning_of(total), .patience = cohort->patience};
}

struct runs {
    size_t runs, chunks;
};

static void count_hole(uint32_t start, uint32_t end, void *argument)
{
    (void)start, (void)end;
    ((struct runs *)argument)->runs++;
}

static void count_runs(struct block *block, void *argument)
{
    if (block_is_current(block))
        return;
    packed_bump_methods.visit_holes(block, count_hole, argument);
    ((struct runs *)argument)->chunks += bump_count_chunks((const struct packed_bump_block *)block);
}

/* A surviving group leaves a run of chunks.  Sites that survive by themselves leave shorter ones.
 */
static uint64_t run_length(struct lane *stream)
{
    struct runs runs = {0};
    context_visit_blocks(&stream->context, count_runs, &runs);
    return ratio(runs.chunks, runs.runs);
}

/* Groups that pile up pin more of the stream too, but less for each byte, and in longer runs. */
static bool is_wrong_guess(struct cohort *cohort)
{
    struct remains remains = remains_of(cohort->stream);
    struct pinning now = pinning_of(remains), then = cohort->in_slabs;
    uint64_t runs = run_length(cohort->stream);
    bool pins_more = now.per_peak_byte > percent_of(then.per_peak_byte, FAILURE_PERCENT) ||
                     now.per_peak_byte > ratio(NEARLY_ALL_PERCENT, 100);
    if (!pins_more && remains.live > 0)
        cohort->run_length = runs;
    if (remains.resident - remains.live < WASTE_MIN ||
        remains.resident < remains.peak / PINNED_DIVISOR)
        return false;
    bool runs_are_short = runs < ratio(2, 1) || !is_not_far_below(runs, cohort->run_length);
    return now.per_live_byte > percent_of(then.per_live_byte, FAILURE_PERCENT) ||
           (pins_more &&
            (runs_are_short || is_not_far_below(now.per_live_byte, then.per_live_byte)));
}

/* The stream's holes go unused: whatever survived in them would pin its pages all over again. */
static void dissolve(struct heap *heap)
{
    struct cohort *cohort = &heap->cohort;
    for (struct lane *lane = heap->lanes; lane; lane = lane->next)
        lane->stream = NULL;
    cohort->stream = NULL;
    cohort->patience =
        (uint32_t)min_size(max_size(2 * (size_t)cohort->patience, PATIENCE_MIN), PATIENCE_MAX);
    cohort->drops_to_wait = cohort->patience;
}

/* As much as the members and the stream have given back since they were at their largest. */
static size_t room_under_peak(struct heap *heap)
{
    struct remains total = {0};
    for (struct lane *lane = heap->lanes; lane; lane = lane->next)
        if (lane->stream || lane == heap->cohort.stream)
            add_remains(&total, remains_of(lane));
    struct cohort *cohort = &heap->cohort;
    if (cohort->peak_bytes == 0)
        cohort->peak_bytes = total.peak;
    return cohort->peak_bytes - min_size(cohort->peak_bytes, total.resident);
}

static void review(struct heap *heap)
{
    struct cohort *cohort = &heap->cohort;
    if (cohort->drops_to_wait > 0)
        cohort->drops_to_wait--;
    else if (!cohort->stream)
        form(heap);
    else if (is_wrong_guess(cohort))
        dissolve(heap);
    cohort->budget = cohort->stream ? room_under_peak(heap) : 0;
    for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
        lane->is_spent = false;
        lane->peak_bytes = lane->context.held_bytes;
    }
}

void cohort_note_use(struct heap *heap, size_t bytes)
{
    size_t drop = max_size(DROP_MIN, heap->held_bytes / DROP_DIVISOR);
    if (!LEARNS || common_arena.policy != POLICY_AUTO || heap->dropped_bytes < drop) {
        heap->dropped_bytes -= min_size(heap->dropped_bytes, bytes);
        return;
    }
    heap->regrown_bytes += bytes;
    if (heap->regrown_bytes < REGROWTH_MIN)
        return;
    review(heap);
    heap->dropped_bytes = heap->regrown_bytes = 0;
}

/* Fills the resident holes of the member's own blocks, and faults in none of their pages. */
static void *allocate_in_holes(struct lane *member, size_t size)
{
    struct mcxt_context *context = &member->context;
    void *chunk = packed_slab_methods.carve(context, size, CHUNK_ALIGNMENT);
    if (chunk)
        return chunk;
    lock_acquire(&member->heap->lock);
    struct block *block;
    while (!chunk && (block = packed_slab_methods.find_block(context, size, CHUNK_ALIGNMENT))) {
        lane_switch_block(member, block);
        residency_use_resident(member->current);
        chunk = packed_slab_methods.carve(context, size, CHUNK_ALIGNMENT);
    }
    lock_release(&member->heap->lock);
    member->is_spent = !chunk;
    if (chunk)
        route_sustain(member);
    return chunk;
}

/* Pages that the stream faults in are the member's growth, and come out of the budget. */
static void *allocate_in_stream(struct lane *member, size_t size)
{
    struct heap *heap = member->heap;
    struct lane *stream = member->stream;
    struct packed_bump *bump = (struct packed_bump *)&stream->context;
    uint32_t before = bump->next;
    char *chunk = bump_take_packed(bump, bump_packed_size(size));
    if (unlikely(!chunk))
        return lane_allocate(stream, size, CHUNK_ALIGNMENT);
    if (unlikely((before - 1) / BLOCK_UNIT != (bump->next - 1) / BLOCK_UNIT)) {
        size_t faulted = lane_note_written(heap, stream->current, chunk, size, CHUNK_ALIGNMENT);
        heap->cohort.budget -= min_size(heap->cohort.budget, faulted);
        route_sustain(member);
    }
    return chunk;
}

void *cohort_allocate(struct lane *member, size_t size)
{
    bool holes_first = member->heap->cohort.budget == 0 && !member->is_spent;
    void *chunk = holes_first ? allocate_in_holes(member, size) : NULL;
    return chunk ? chunk : allocate_in_stream(member, size);
}
