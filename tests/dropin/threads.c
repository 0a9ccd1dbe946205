/* Threads as they start, sleep, are cancelled and exit, and forks among them. */
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>

#include "cases.h"

static void *blocks[128 * KIB];
static sem_t ready;
static atomic_bool is_done;

static void *build_then_sleep(void *unused)
{
    fill_all(blocks, 16 * KIB, 500);
    sem_post(&ready);
    pause();
    return unused;
}

CASE(sleeping_threads_do_not_add_up, ALWAYS)
{
    sem_init(&ready, 0, 0);
    for (int turn = 0; turn < 8; turn++) {
        spawn(build_then_sleep, NULL);
        sem_wait(&ready);
        free_all(blocks, 16 * KIB);
    }
    expect_peak_below(32 * MIB, ALWAYS & ~(GLIBC | SYSTEM));
}

static int queue[2];

static void *consume(void *unused)
{
    void *batch[256];
    while (read(queue[0], batch, sizeof batch) == sizeof batch) {
        batch[0] = realloc(batch[0], 3000);
        require(holds(batch[0], 100, 1) && malloc_usable_size(batch[1]) >= 104);
        free_all(batch, COUNT(batch));
    }
    return unused;
}

/* About 5 MiB is in flight while 120 MiB passes. */
CASE(memory_flows_back_to_a_producer, ALWAYS)
{
    require(pipe(queue) == 0);
    pthread_t consumer = spawn(consume, NULL);
    for (int round = 0; round < 800; round++) {
        void *batch[256];
        for (size_t i = 0; i < COUNT(batch); i++)
            batch[i] = filled(100 + 4 * i, 1);
        require(write(queue[1], batch, sizeof batch) == sizeof batch);
    }
    close(queue[1]);
    join(consumer);
    expect_peak_below(48 * MIB, ALWAYS);
}

static pthread_key_t key;

/* Asks for another round each time, so it also runs after the allocator's own clean-up. */
static void allocate_in_destructor(void *round)
{
    churn((uintptr_t)round, 8);
    pthread_setspecific(key, (char *)round + 1);
}

static void *arm_destructor(void *steps)
{
    churn(1, (int)(uintptr_t)steps);
    pthread_setspecific(key, (void *)1);
    return NULL;
}

/* Every other thread makes its first call from the destructor. */
CASE(key_destructors_allocate, ALWAYS)
{
    free(filled(1, 1));
    require(pthread_key_create(&key, allocate_in_destructor) == 0);
    for (uintptr_t i = 0; i < 400; i++)
        join(spawn(arm_destructor, (void *)(i % 2 * 20)));
    expect_peak_below(24 * MIB, ALWAYS & ~CHECKED);
}

static void *set_key_between_calls(void *calls_before)
{
    for (uintptr_t i = 0; i < (uintptr_t)calls_before; i++)
        free(filled(1, 1));
    pthread_setspecific(key, &key);
    churn(1, 100);
    require(pthread_getspecific(key) == &key);
    return NULL;
}

/* From the 33rd key on, pthread_setspecific() allocates, and may so be entered twice. */
CASE(setting_a_key_allocates, ALWAYS)
{
    for (int i = 0; i < 40; i++)
        require(pthread_key_create(&key, NULL) == 0);
    for (uintptr_t i = 0; i < 400; i++)
        join(spawn(set_key_between_calls, (void *)(i % 10)));
    malloc_trim(0);
    need_real_kernel("an RSS without the emulator's own threads");
    expect(!running_under(CONTEXTS) || resident_bytes() < 3 * MIB, "exited threads left %zu KiB",
           resident_bytes() / KIB);
}

CASE(every_key_is_taken, ALWAYS)
{
    for (pthread_key_t taken; pthread_key_create(&taken, NULL) == 0;)
        key = taken;
    for (int i = 0; i < 20; i++)
        join(spawn(arm_destructor, (void *)200));
    churn(1, 1000);
}

static void *use_a_quarter_of_the_stack(void *unused)
{
    char in_use[4 * KIB];
    memset(in_use, 1, sizeof in_use);
    churn(1, 2000);
    fill_all(blocks, 20000, 100);
    free(filled(4 * MIB, 1));
    free(memalign(64 * KIB, 100));
    require(holds(in_use, sizeof in_use, 1));
    return unused;
}

CASE(tiny_thread_stack, ALWAYS)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, 16 * KIB))
        skip("needs a platform that allows 16 KiB stacks");
    require(pthread_create(&thread, &attributes, use_a_quarter_of_the_stack, NULL) == 0);
    join(thread);
}

static void *allocate_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    use_a_quarter_of_the_stack(NULL);
    malloc_trim(0);
    is_done = true;
    pthread_testcancel();
    return unused;
}

CASE(no_call_is_a_cancellation_point, ALWAYS)
{
    join(spawn(allocate_while_cancelled, NULL));
    require(is_done);
    churn(1, 500);
}

static void *outlive_main(void *main_thread)
{
    join(*(pthread_t *)main_thread);
    free_all(blocks, 20000);
    churn(1, 1000);
    return NULL;
}

CASE(the_main_thread_exits_first, ALWAYS)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    fill_all(blocks, 20000, 100);
    spawn(outlive_main, &main_thread);
    pthread_exit(NULL);
}

/* Keeps `kept` alive in among its other blocks, for a child to free. */
static void *allocate_until_done(void *kept)
{
    void *own[512];
    for (size_t i = 0; i < 64; i++)
        ((void **)kept)[i] = filled(16 << i % 13, (int)i);
    sem_post(&ready);
    while (!is_done) {
        for (size_t i = 0; i < COUNT(own); i++)
            own[i] = malloc(16 << i % 13);
        free_all(own, COUNT(own));
    }
    return NULL;
}

static void use_the_parents_blocks(void)
{
    for (size_t i = 0; i < 128; i++)
        require(holds(realloc(blocks[i], 5000), 16, (int)i % 64));
    churn(getpid(), 100);
    malloc_trim(0);
}

CASE(fork_while_others_allocate, ALWAYS)
{
    sem_init(&ready, 0, 0);
    pthread_t others[] = {spawn(allocate_until_done, blocks),
                          spawn(allocate_until_done, blocks + 64)};
    sem_wait(&ready);
    sem_wait(&ready);
    for (int i = 0; i < 20; i++)
        run_in_child(use_the_parents_blocks);
    is_done = true;
    join(others[0]);
    join(others[1]);
}

static void *fork_again(void *depth);

static void descend(uintptr_t depth)
{
    churn(depth, 300);
    blocks[depth] = filled(3000, (int)depth);
    if (depth < 4)
        join(spawn(fork_again, (void *)(depth + 1)));
    for (uintptr_t i = 0; i <= depth; i++) {
        require(holds(blocks[i], 3000, (int)i));
        free(blocks[i]);
    }
}

static void *fork_again(void *depth)
{
    pid_t child = fork();
    if (child == 0) {
        descend((uintptr_t)depth);
        _exit(0);
    }
    reap(child);
    return NULL;
}

/* Each fork is made by a thread that has never allocated. */
CASE(children_start_threads_that_fork, ALWAYS)
{
    descend(0);
}

CASE(spawning_leaves_the_heap_alone, ALWAYS)
{
    need_real_kernel("system programs of its own architecture");
    fill_all(blocks, 1000, 100);
    pid_t child;
    char *arguments[] = {"true", NULL};
    require(posix_spawnp(&child, "true", NULL, NULL, arguments, environ) == 0);
    reap(child);
    churn(1, 500);
    for (int i = 0; i < 1000; i++)
        require(holds(blocks[i], 100, i));
}

static void work_a_little(void)
{
    churn(1, 2000);
    size_t copied = proc_bytes("/proc/self/smaps_rollup", "Private_Dirty:");
    expect(copied < 12 * MIB, "the worker has %zu KiB of private pages", copied / KIB);
}

CASE(a_worker_shares_its_parents_heap, ALWAYS & ~CHECKED)
{
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = filled(192 + i % 128, 1);
    run_in_child(work_a_little);
}

static void *inherited[60000];

static void *free_second_half(void *unused)
{
    for (size_t i = COUNT(inherited) / 2; i < COUNT(inherited); i++)
        free(inherited[i]);
    return unused;
}

/* One thread takes some blocks over, and then another, which has no heap, empties the rest. */
static void free_what_was_inherited(void)
{
    churn(3, 100);
    for (size_t i = 0; i < COUNT(inherited) / 2; i += 2)
        free(inherited[i]);
    join(spawn(free_second_half, NULL));
    churn(1, 2000);
    for (size_t i = 1; i < COUNT(inherited) / 2; i += 2) {
        require(!inherited[i] || holds(inherited[i], 200, 7));
        free(inherited[i]);
    }
    churn(2, 2000);
    malloc_trim(0);
}

CASE(a_child_frees_around_its_parents_last_frees, ALWAYS)
{
    for (size_t i = 0; i < COUNT(inherited); i++)
        inherited[i] = filled(200, 7);
    for (int i = 0; i < 100000; i++)
        free(filled(200, 1));
    for (size_t i = 1; i < COUNT(inherited) / 2; i += 2000) {
        free(inherited[i]);
        inherited[i] = NULL;
    }
    run_in_child(free_what_was_inherited);
}

static void *leave_glibc_a_buffer(void *calls)
{
    for (size_t i = 0; i < (size_t)calls; i++)
        free(filled(40, 0));
    void *result = filled(40, 0);
    require(strerror(9999));
    return result;
}

/* glibc frees strerror()'s buffer after the destructors, when it is too late to start a cache. */
CASE(short_threads_leave_nothing_behind, GLIBC | AUTO)
{
    for (size_t i = 0; i < 8000; i++) {
        void *result;
        require(pthread_join(spawn(leave_glibc_a_buffer, (void *)(i % 4)), &result) == 0);
        free(result);
    }
    need_real_kernel("an RSS without the emulator's own threads");
    expect_resident_below(3 * MIB);
}
