/*
 * Objects that different threads allocate must not start out on one cache line, or each thread's
 * writes would slow the other.  Nothing is freed here: a hole may go to any thread.
 */
#include "support.h"

#define CACHE_LINE 64
#define THREADS 64
#define ROUNDS 40
#define PAUSES 8
#define PAUSE_MS 550

/* glibc keeps threads apart only while each has an arena, and its default depends on the cores. */
#define AN_ARENA_EACH "MALLOC_ARENA_MAX=128"

static const size_t sizes[] = {8,   16,  24,  32,  40,   48,   64,   72,   80,   100,  136,
                               200, 264, 400, 520, 1000, 1032, 1500, 2056, 3000, 4104, 5000};

static struct object {
    uintptr_t start;
    size_t size, thread;
} objects[COUNT(sizes) * THREADS * ROUNDS];

static struct worker pool[THREADS];
static size_t object_count, next_size;

static void allocate_object(size_t thread)
{
    objects[object_count++] = (struct object){(uintptr_t)filled(next_size, 0), next_size, thread};
}

static int compare_addresses(const void *a, const void *b)
{
    const struct object *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

static void expect_shared_lines_at_most(size_t bound)
{
    size_t shared = 0;
    qsort(objects, object_count, sizeof *objects, compare_addresses);
    for (const struct object *next = objects + 1; next < objects + object_count; next++) {
        const struct object *last = next - 1;
        shared += last->thread != next->thread &&
                  (last->start + last->size - 1) / CACHE_LINE == next->start / CACHE_LINE;
    }
    expect_at_most(shared, bound, "neighbours from different threads share a cache line");
}

static void allocate_once_on_new_threads(void)
{
    pool_start(pool, THREADS);
    pool_run_in_turn(pool, THREADS, allocate_object);
    expect_shared_lines_at_most(0);
}

/* Each thread begins by allocating a record of its own.  Each size has a new process. */
CASE(per_thread_records, GLIBC | AUTO, AN_ARENA_EACH)
{
    for (size_t i = 0; i < COUNT(sizes); i++) {
        next_size = sizes[i];
        run_in_child(allocate_once_on_new_threads);
    }
}

/*
 * The threads take turns after every object, from their first until each size is a common one.  The
 * pauses let their caches decay, which hands the rest of each batch back.
 */
CASE(threads_do_not_share_cache_lines, GLIBC | AUTO, AN_ARENA_EACH)
{
    pool_start(pool, THREADS);
    for (size_t turn = 0; turn < COUNT(sizes) * ROUNDS; turn++) {
        next_size = sizes[turn % COUNT(sizes)];
        pool_run_in_turn(pool, THREADS, allocate_object);
        if (turn % (COUNT(sizes) * ROUNDS / PAUSES) == COUNT(sizes))
            usleep(PAUSE_MS * 1000);
    }
    /* The end of a block is used up even if there is no room to start a new line there. */
    expect_shared_lines_at_most(COUNT(objects) / 4000);
}
