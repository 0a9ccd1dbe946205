/* When memory goes back to the kernel, with no call to ask for it. */
#include <semaphore.h>

#include "../dropin/cases.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define BURST (48 * MIB)

/* Caches, current blocks and bookkeeping.  Generous, and still far from the burst. */
#define SLACK (8 * MIB)

static void *blocks[BURST / 128];
static size_t count, size, baseline;

/* Faults the table in first, so that it is no part of what is measured. */
static void prepare(size_t block_size)
{
    memset(blocks, 0, sizeof blocks);
    size = block_size;
    count = BURST / size;
    baseline = resident_bytes();
}

static void *build(void *unused)
{
    fill_all(blocks, count, size);
    require(resident_bytes() > baseline + BURST - SLACK);
    return unused;
}

/* These lie closer than the size of a block, so no block becomes empty. */
static bool survives(size_t index)
{
    return index % (64 * KIB / size) == 0;
}

static void free_all_but_survivors(void)
{
    for (size_t i = 0; i < count; i++)
        if (!survives(i))
            free(blocks[i]);
}

/* A survivor may pin two pages, of 16. */
static void expect_only_survivors_pages(void)
{
    if (getpagesize() > 4096)
        skip("needs 4 KiB pages");
    expect_resident_below(baseline + BURST / 8 + SLACK);
    for (size_t i = 0; i < count; i++)
        require(!survives(i) || holds(blocks[i], size, (int)i));
}

static void burst_with_survivors(size_t block_size)
{
    prepare(block_size);
    build(NULL);
    free_all_but_survivors();
    expect_only_survivors_pages();
}

CASE(small_survivors_pin_pages_not_blocks, CONTEXTS)
{
    burst_with_survivors(128);
}

CASE(medium_survivors_pin_pages_not_blocks, CONTEXTS)
{
    burst_with_survivors(2000);
}

static void shuffle(void)
{
    unsigned seed = 1;
    for (size_t i = count - 1; i > 0; i--) {
        size_t other = rand_r(&seed) % (i + 1);
        void *block = blocks[i];
        blocks[i] = blocks[other];
        blocks[other] = block;
    }
}

CASE(an_idle_process_keeps_only_a_small_cache, CONTEXTS)
{
    static const size_t sizes[] = {256, 5000, 200 * KIB, 4 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        pid_t child = fork();
        if (child == 0) {
            prepare(sizes[i]);
            build(NULL);
            shuffle();
            free_all(blocks, count);
            expect_resident_below(baseline + SLACK);
            _exit(0);
        }
        reap(child);
    }
}

/* A loop earns a cache as large as itself, which lasts only while the loop does. */
CASE(the_cache_goes_when_the_loop_ends, AUTO)
{
    prepare(MIB / 2);
    for (int round = 0; round < 5; round++) {
        fill_all(blocks, 2 * count, size);
        free_all(blocks, 2 * count);
    }
    for (int call = 0; call < 40; call++) {
        free(filled(64, 1));
        usleep(50 * 1000);
    }
    expect_resident_below(baseline + 2 * MIB);
}

/* Of the last blocks only, and long enough for the shim to start keeping freed chunks at hand. */
static void turn_over(void)
{
    unsigned seed = 1;
    for (size_t step = 0; step < 100000; step++) {
        size_t i = count - 1 - rand_r(&seed) % (count / 8);
        free(blocks[i]);
        blocks[i] = filled(size, (int)i);
    }
}

static bool is_resident(uintptr_t address)
{
    unsigned char state = 0;
    mincore((void *)(address & -(uintptr_t)getpagesize()), 1, &state);
    return state & 1;
}

/* The first chunks to be freed are the ones kept.  One may lie in a block that is current. */
static void drop_after_turnover(size_t block_size)
{
    uintptr_t kept[8];
    prepare(block_size);
    build(NULL);
    turn_over();
    for (size_t i = 0; i < COUNT(kept); i++) {
        void **block = &blocks[(i + 1) * count / (4 * COUNT(kept))];
        kept[i] = (uintptr_t)*block;
        free(*block);
        *block = NULL;
    }
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
    expect_resident_below(baseline + SLACK);
    size_t pinned = 0;
    for (size_t i = 0; i < COUNT(kept); i++)
        pinned += is_resident(kept[i]);
    expect(pinned <= 1, "%zu of the first chunks freed are still resident", pinned);
}

CASE(cached_small_chunks_do_not_keep_a_burst, AUTO)
{
    drop_after_turnover(1000);
}

CASE(cached_medium_chunks_do_not_keep_a_burst, AUTO)
{
    drop_after_turnover(5000);
}

/* No block ever empties, and no hole is as large as a page. */
CASE(holes_between_survivors_are_reused, CONTEXTS & ~GENERATION)
{
    prepare(400);
    for (volatile int round = 0; round < 2; round++) { /* Unrolled, it would be two sites. */
        for (size_t i = 0; i < count; i++)
            if (!blocks[i])
                blocks[i] = filled(size, (int)i);
        for (size_t i = 1; round == 0 && i < count; i += 2) {
            free(blocks[i]);
            blocks[i] = NULL;
        }
    }
    expect_resident_below(baseline + BURST + SLACK);
    for (size_t i = 0; i < count; i++)
        require(holds(blocks[i], size, (int)i));
}

static __attribute__((noinline)) void *new_session(void)
{
    return memset(filled(size, 0), 's', size);
}

static __attribute__((noinline)) void *new_request(void)
{
    return memset(filled(size, 0), 'r', size);
}

/* By size alone, or in the place of the chunk freed last, one survivor in eight pins many pages. */
static void keep_sessions_among_requests(size_t bytes)
{
    prepare(bytes);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = new_request();
        if (i % 8 == 0) {
            free(blocks[i]);
            blocks[i] = new_session();
        }
    }
    for (size_t i = 0; i < count; i++)
        if (i % 8)
            free(blocks[i]);
    expect_resident_below(baseline + BURST / 8 + SLACK);
    for (size_t i = 0; i < count; i += 8)
        require(holds(blocks[i], size, 's'));
}

CASE(survivors_from_another_site_do_not_pin_a_burst, CONTEXTS)
{
    keep_sessions_among_requests(256);
}

CASE(medium_survivors_from_another_site_do_not_pin_a_burst, CONTEXTS)
{
    keep_sessions_among_requests(1500);
}

static sem_t is_built;

static void *build_then_sleep(void *unused)
{
    build(NULL);
    sem_post(&is_built);
    pause();
    return unused;
}

static void build_in_sleeping_thread(size_t block_size)
{
    prepare(block_size);
    sem_init(&is_built, 0, 0);
    spawn(build_then_sleep, NULL);
    sem_wait(&is_built);
}

CASE(a_sleeping_threads_memory_goes_back, CONTEXTS)
{
    build_in_sleeping_thread(500);
    shuffle();
    free_all(blocks, count);
    expect_resident_below(baseline + SLACK);
}

CASE(a_sleeping_threads_survivors_pin_only_pages, CONTEXTS)
{
    build_in_sleeping_thread(500);
    free_all_but_survivors();
    expect_only_survivors_pages();
}

CASE(an_exited_threads_memory_goes_back, CONTEXTS)
{
    prepare(500);
    join(spawn(build, NULL));
    shuffle();
    free_all(blocks, count);
    expect_resident_below(baseline + SLACK);
}

CASE(an_exited_threads_survivors_pin_only_pages, CONTEXTS)
{
    prepare(500);
    join(spawn(build, NULL));
    free_all_but_survivors();
    expect_only_survivors_pages();
}

/* Does to a range what the kernel would in time, if huge pages were set to `always`. */
static void collapse(const void *address)
{
    madvise((void *)((uintptr_t)address & ~(2 * MIB - 1)), 2 * MIB, MADV_COLLAPSE);
}

static bool collapsing_fills_pages(void)
{
    char *middle = (char *)guarded_stack(4 * MIB) + 2 * MIB;
    *middle = 1;
    size_t before = resident_bytes();
    collapse(middle);
    return resident_bytes() > before + MIB;
}

CASE(returned_pages_stay_returned_under_huge_pages, CONTEXTS)
{
    if (!collapsing_fills_pages())
        skip("needs MADV_COLLAPSE");
    burst_with_survivors(1000);
    for (size_t i = 0; i < count; i += 100)
        collapse(blocks[i]);
    expect_only_survivors_pages();
}

static unsigned moves_while_growing(size_t from, size_t to, size_t step)
{
    unsigned moves = 0;
    char *block = filled(from, 'g');
    for (size_t bytes = from; bytes < to; bytes += step) {
        uintptr_t old = (uintptr_t)block;
        require(block = realloc(block, bytes + step));
        moves += (uintptr_t)block != old;
        memset(block + bytes, 'g', step);
    }
    require(holds(block, to, 'g'));
    free(block);
    return moves;
}

CASE(medium_blocks_grow_in_place, AUTO | ASET)
{
    unsigned moves = moves_while_growing(2 * KIB, 102 * KIB, 100);
    expect(moves < 60, "moved %u times in 1024 steps", moves);
}

CASE(large_blocks_grow_in_place, CONTEXTS)
{
    unsigned moves = moves_while_growing(200 * KIB, 1000 * KIB, 4 * KIB);
    expect(moves < 20, "moved %u times in 200 steps", moves);
}

/* A copy would need both blocks at once. */
CASE(huge_blocks_are_never_copied, CONTEXTS)
{
    char *block = realloc(filled(32 * MIB, 'h'), 200 * MIB);
    require(holds(block, 32 * MIB, 'h'));
    expect_peak_below(32 * MIB + SLACK, ALWAYS);
    block = realloc(block, 2 * MIB);
    require(holds(block, 2 * MIB, 'h'));
    expect_resident_below(2 * MIB + SLACK);
    free(block);
}

/* Deep enough that the caller is no part of the site, so all callers share an arena. */
static __attribute__((noinline)) void build_from_one_site(int depth)
{
    if (depth > 0)
        build_from_one_site(depth - 1);
    else
        build(NULL);
    require(holds(blocks[1], size, 1));
}

static void allocate_an_eighth(void)
{
    count /= 8;
    build_from_one_site(8);
    size_t own = proc_bytes("/proc/self/smaps_rollup", "Private_Dirty:");
    expect(own < BURST / 8 + SLACK, "the child has %zu KiB of private pages", own / KIB);
}

/* Filling the holes, one on every page, would copy the whole heap. */
CASE(a_forked_child_leaves_its_parents_holes_alone, CONTEXTS)
{
    need_real_kernel("a count of private pages without the emulator's own");
    prepare(500);
    build_from_one_site(8);
    for (size_t i = 0; i < count; i += 8)
        free(blocks[i]);
    run_in_child(allocate_an_eighth);
}
