/*
 * Usage: stress SECONDS SEED [cohort]
 *
 * Threads come and go, work on batches of allocations, pass them to each other, and fork.
 * The seed fixes each thread's choices; how the threads interleave is left to chance.
 * With `cohort`, the phase of cohort.c takes that time, and the rest has a second on its heap.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "batch.h"
#include "cohort.h"
#include "totals.h"

#define WORKERS 8
#define SHELVES 4
#define MAX_EPISODES 60
#define CHILD_EPISODES 6

/* What libc may have for itself at the end. */
#define MAX_LEFT (1 * MIB)

/* One thread after another fills each of these places, and takes over its batches. */
struct worker {
    pthread_t supervisor;
    uint64_t random;
    struct batch *batches[2];
};

static struct batch batches[2 * WORKERS + SHELVES];
static struct worker workers[WORKERS];

/* Taken with one exchange, so that a forked child finds them whole. */
static struct batch *_Atomic shelves[SHELVES];

static pthread_key_t farewell_key;
static atomic_bool is_time_up;
static atomic_ulong episode_count, thread_count, fork_count;

static void swap_with_shelf(struct worker *worker, size_t shelf)
{
    worker->batches[0] = atomic_exchange(&shelves[shelf], worker->batches[0]);
}

static void inspect_heap(uint64_t *random)
{
    if (random_below(random, 2)) {
        malloc_trim(0);
        return;
    }
    struct mallinfo2 info = mallinfo2();
    REQUIRE(info.uordblks <= info.arena, "mallinfo2: %zu of %zu bytes are in use", info.uordblks,
            info.arena);
}

static void run_episode(struct worker *worker)
{
    uint64_t *random = &worker->random;
    struct batch *batch = worker->batches[random_below(random, 2)];
    size_t kind = random_below(random, 20);
    if (kind < 3)
        batch_churn(batch, random);
    else if (kind < 4)
        batch_recycle(batch, random);
    else if (kind < 8)
        batch_burst(batch, random);
    else if (kind < 11)
        batch_thin(batch, random);
    else if (kind < 12)
        batch_clear(batch);
    else if (kind < 14)
        batch_mix(worker->batches[0], worker->batches[1], random);
    else if (kind < 18)
        swap_with_shelf(worker, random_below(random, SHELVES));
    else if (kind < 19)
        inspect_heap(random);
    else
        usleep((useconds_t)random_below(random, 20000)); /* Others free what it has shelved. */
    atomic_fetch_add_explicit(&episode_count, 1, memory_order_relaxed);
}

static void run_in_thread(void *(*function)(void *), struct worker *worker)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, worker) == 0, "cannot start a thread");
    pthread_join(thread, NULL);
}

static void *work_in_child(void *worker)
{
    for (int episode = 0; episode < CHILD_EPISODES; episode++)
        run_episode(worker);
    return NULL;
}

static void fork_in_flight(struct worker *worker)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        work_in_child(worker);
#ifndef __SANITIZE_THREAD__ /* It cannot follow a thread that starts after a fork. */
        run_in_thread(work_in_child, worker);
#endif
        for (size_t shelf = 0; shelf < SHELVES; shelf++)
            batch_clear(shelves[shelf]);
        _exit(0);
    }
    REQUIRE(wait_for(child) == 0, "a child failed");
    atomic_fetch_add_explicit(&fork_count, 1, memory_order_relaxed);
}

/* Runs as the thread exits, after the allocator's own destructor. */
static void say_farewell(void *argument)
{
    struct worker *worker = argument;
    batch_churn(worker->batches[0], &worker->random);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    if (random_below(&worker->random, 4) == 0)
        pthread_setspecific(farewell_key, worker);
    size_t episodes = random_below(&worker->random, MAX_EPISODES);
    for (; episodes > 0 && !is_time_up; episodes--) {
        run_episode(worker);
        if (random_below(&worker->random, 2 * (size_t)MAX_EPISODES) == 0)
            fork_in_flight(worker);
    }
    return NULL;
}

static void *supervise(void *worker)
{
    do {
        run_in_thread(work, worker);
        atomic_fetch_add_explicit(&thread_count, 1, memory_order_relaxed);
    } while (!is_time_up);
    return NULL;
}

static void prepare(uint64_t seed)
{
    struct batch *next = batches;
    for (size_t shelf = 0; shelf < SHELVES; shelf++)
        shelves[shelf] = next++;
    for (size_t i = 0; i < WORKERS; i++, next += 2)
        workers[i] = (struct worker){.random = seed * WORKERS + i, .batches = {next, next + 1}};

    /* Without threads the shim takes no locks, and it has to make the change in mid-life. */
    work_in_child(&workers[0]);
    fork_in_flight(&workers[0]);
    pthread_key_create(&farewell_key, say_farewell);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 || (argc == 4 && strcmp(argv[3], "cohort") == 0),
            "usage: stress SECONDS SEED [cohort]");
    unsigned seconds = (unsigned)strtoul(argv[1], NULL, 10);
    alarm(seconds + PATIENCE_SECONDS);
    uint64_t seed = strtoull(argv[2], NULL, 10);
    if (argc == 4) {
        cohort_run(seconds, seed);
        seconds = 1;
    }
    prepare(seed);
    for (size_t i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&workers[i].supervisor, NULL, supervise, &workers[i]) == 0,
                "cannot start a thread");
    sleep(seconds);
    is_time_up = true;
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i].supervisor, NULL);
    for (size_t i = 0; i < COUNT_OF(batches); i++)
        batch_clear(&batches[i]);

    /* Chunks that went astray between threads would still count as live, as quarantined ones do. */
    malloc_trim(0);
    struct mallinfo2 info = mallinfo2();
    size_t left = info.uordblks + info.hblkhd;
    REQUIRE(left <= MAX_LEFT || getenv("MCXT_CHECK"), "%zu bytes are still in use", left);
    totals_verify();
    printf("%lu episodes, %lu threads, %lu forks\n", episode_count, thread_count, fork_count);
    return 0;
}
