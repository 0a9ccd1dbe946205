/* The private jemalloc.  Each test runs in a process in which it has not yet started. */
#include <check.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/gate.h"
#include "foreign/jemalloc.h"
#include "pages/ledger_entries.h"
#include "support.h"

/* There is no ledger here. */
void entries_add_jemalloc(uintptr_t start, size_t size)
{
    (void)start, (void)size;
}

void entries_remove_jemalloc(uintptr_t start, size_t size)
{
    (void)start, (void)size;
}

#define THREADS 24 /* more than there are shards */

static void *blocks[64 * KIB];

static void *filled(size_t size, int byte)
{
    void *block = jemalloc_allocate(size, 16, false);
    if (!block)
        abort(); /* Check's assertions are too slow for loops, and make system calls */
    return memset(block, byte, size);
}

static void churn(unsigned seed, unsigned rounds)
{
    static void *_Atomic shared[256];
    for (unsigned i = 0; i < rounds; i++) {
        size_t size = sizeof size + (size_t)rand_r(&seed) % ((size_t)16 << i % 13);
        size_t *block = filled(size, (int)size);
        *block = size;
        block = atomic_exchange(&shared[(size_t)rand_r(&seed) % COUNT_OF(shared)], block);
        if (!block)
            continue;
        if (!jemalloc_owns(block) || !is_filled(block + 1, *block - sizeof size, (int)*block))
            abort();
        jemalloc_free(block);
    }
}

enum memory_kind {
    MAPPED,
    RESIDENT
};

static size_t process_bytes(enum memory_kind kind)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoul(kind == MAPPED ? line : strchr(line, ' '), NULL, 10) * (size_t)getpagesize();
}

static void expect_clean_exit(pid_t child)
{
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

START_TEST(questions_do_not_start_it)
{
    size_t before = process_bytes(MAPPED);
    ck_assert(!jemalloc_owns(blocks));
    ck_assert(!jemalloc_trim());
    jemalloc_before_fork();
    jemalloc_after_fork();
    ck_assert_uint_eq(jemalloc_usage().held_bytes, 0);
    ck_assert_uint_eq(process_bytes(MAPPED), before);
}
END_TEST

START_TEST(blocks_are_aligned_zeroed_and_resizable)
{
    for (size_t alignment = 16; alignment <= 64 * MIB; alignment *= 4) {
        for (size_t size = 0; size < MIB; size = size * 7 + 1) {
            char *block = jemalloc_allocate(size, alignment, true);
            ck_assert(block && (uintptr_t)block % alignment == 0 && is_filled(block, size, 0));
            ck_assert_uint_ge(jemalloc_usable_size(block), size);
            block = jemalloc_reallocate(memset(block, 'a', size), 3 * size + 1);
            ck_assert((uintptr_t)block % 16 == 0 && is_filled(block, size, 'a'));
            jemalloc_free(block);
        }
    }
    ck_assert_uint_eq(jemalloc_usage().live_bytes, 0);
}
END_TEST

START_TEST(it_owns_only_what_it_has_mapped)
{
    char *block = jemalloc_allocate(1500 * MIB, 16, false);
    ck_assert(jemalloc_owns(block) && jemalloc_owns(block + 1500 * MIB - 1));
    void *glibcs = malloc(MIB);
    ck_assert(!jemalloc_owns(glibcs) && !jemalloc_owns(&block));
    ck_assert(!jemalloc_owns(NULL) && !jemalloc_owns((void *)UINTPTR_MAX));
    free(glibcs);
    jemalloc_free(block);
    ck_assert(!jemalloc_owns(block) && !jemalloc_owns(block + 1500 * MIB - 1));
}
END_TEST

START_TEST(failures_keep_errno_and_the_block)
{
    char *block = filled(8 * MIB, 'b');
    mlock(block, 1);
    errno = EXDEV;
    bool refused = !jemalloc_allocate(SIZE_MAX, 16, false) &&
                   !jemalloc_allocate(1, SIZE_MAX / 2 + 1, false) &&
                   !jemalloc_reallocate(block, PTRDIFF_MAX / 2);
    bool whole = is_filled(block, 8 * MIB, 'b');
    jemalloc_free(block);
    ck_assert_int_eq(errno, EXDEV);
    ck_assert(refused && whole);
}
END_TEST

START_TEST(it_starts_once_there_is_room)
{
    struct rlimit old;
    getrlimit(RLIMIT_AS, &old);
    struct rlimit tight = {process_bytes(MAPPED) + (size_t)_i * 128 * KIB, old.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    jemalloc_allocate(100, 16, false);
    setrlimit(RLIMIT_AS, &old);
    churn(1, 500);
    ck_assert_uint_gt(jemalloc_usage().live_bytes, 0);
}
END_TEST

/*
 * jemalloc indexes each GiB of addresses that it uses with a table, and keeps the metadata that
 * holds it for good: 6 MiB at its start, and 6 more when it reaches a second GiB.  The kernel
 * would choose at random whether it does, so the tests of limits choose instead.
 */
#define MOST_METADATA_BYTES (13 * MIB)
#define ROOM_MIBS 36

/* Leaves ROOM_MIBS to map, of which `distance` bytes come before the next GiB.  Gives the use. */
static size_t limit_address_space(size_t distance)
{
    size_t gib = 1024 * MIB;
    char *area = mmap(NULL, 3 * gib, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(area, MAP_FAILED);
    /* Mappings go downwards, so the next ones will start at the end of this hole. */
    munmap(area, align_up((uintptr_t)area + gib, gib) + distance - (uintptr_t)area);

    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    size_t mapped = process_bytes(MAPPED);
    limit.rlim_cur = mapped + ROOM_MIBS * MIB;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &limit), 0);
    return mapped;
}

#define SIZES_TO_RUN_OUT_WITH 12

START_TEST(it_recovers_from_running_out)
{
    bool crosses = _i >= SIZES_TO_RUN_OUT_WITH;
    limit_address_space(crosses ? 16 * MIB : 512 * MIB);

    size_t count = 0, size = KIB << _i % SIZES_TO_RUN_OUT_WITH;
    while ((blocks[count] = jemalloc_allocate(size, 16, false)) != NULL)
        count++;
    while (count > 0)
        jemalloc_free(blocks[--count]);
    jemalloc_trim(); /* as malloc does before it tries again */
    ck_assert_ptr_nonnull(jemalloc_allocate(20 * MIB, 16, false));
}
END_TEST

/* The larger requests fit, but leave no room for the table of the GiB that they reach into. */
START_TEST(a_refused_request_loses_no_address_space)
{
    size_t before = limit_address_space(16 * MIB);
    jemalloc_free(filled(1, 1));
    void *block = jemalloc_allocate((size_t)_i * MIB, 16, false);
    if (block)
        jemalloc_free(block);
    ck_assert_uint_lt(process_bytes(MAPPED) - before, MOST_METADATA_BYTES);
}
END_TEST

/* Each move is a copy, so moving at every page would make growth quadratic. */
START_TEST(a_growing_block_seldom_moves)
{
    char *block = filled(MIB, 'g');
    unsigned moves = 0;
    for (size_t size = MIB; size <= 4 * MIB; size += 4 * KIB) {
        char *grown = jemalloc_reallocate(block, size);
        moves += grown != block;
        block = grown;
    }
    ck_assert(block && is_filled(block, MIB, 'g'));
    ck_assert_uint_le(moves, 16);
}
END_TEST

START_TEST(a_burst_goes_back_unasked)
{
    size_t mapped = process_bytes(MAPPED);
    size_t resident = process_bytes(RESIDENT);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = filled(KIB, 1);
    ck_assert_uint_eq(jemalloc_usage().live_bytes, 64 * MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        jemalloc_free(blocks[i]);
    ck_assert_uint_lt(process_bytes(RESIDENT), resident + 12 * MIB);
    ck_assert_uint_lt(process_bytes(MAPPED), mapped + 24 * MIB);
}
END_TEST

START_TEST(trim_returns_the_rest)
{
    jemalloc_free(filled(2 * MIB, 1));
    size_t resident = process_bytes(RESIDENT);
    ck_assert(jemalloc_trim());
    ck_assert_uint_lt(process_bytes(RESIDENT), resident - MIB);
    ck_assert(!jemalloc_trim());
}
END_TEST

START_TEST(holes_do_not_each_cost_a_mapping)
{
    for (size_t i = 0; i < 6000; i++)
        blocks[i] = jemalloc_allocate(64 * KIB, 16, false);
    for (size_t i = 0; i < 6000; i += 2)
        jemalloc_free(blocks[i]);

    int mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        mappings += c == '\n';
    fclose(maps);
    ck_assert_int_lt(mappings, 1000);
}
END_TEST

START_TEST(it_is_deaf_to_malloc_conf)
{
    setenv("MALLOC_CONF", "junk:true,background_thread:true,prof:true", 1);
    ck_assert(is_filled(jemalloc_allocate(MIB, 16, false), MIB, 0));
}
END_TEST

#define ALLOW(name) FILTER_SKIP_UNLESS(SYS_##name, 1), FILTER_RETURN(SECCOMP_RET_ALLOW)

START_TEST(it_starts_under_a_seccomp_filter)
{
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),   ALLOW(mmap),
        ALLOW(munmap),     ALLOW(madvise),
        ALLOW(futex),      ALLOW(clock_gettime),
        ALLOW(exit_group), FILTER_RETURN(SECCOMP_RET_KILL_PROCESS),
    };
    pid_t child = fork();
    if (child == 0) {
        if (!install_filter(rules, COUNT_OF(rules)))
            _exit(1);
        churn(1, 5000);
        jemalloc_trim();
        _exit(jemalloc_usage().live_bytes == 0);
    }
    expect_clean_exit(child);
}
END_TEST

static void *churn_with_stack_in_use(void *unused)
{
    volatile char in_use[2 * KIB];
    in_use[0] = 1;
    churn(in_use[0], 2000);
    return unused;
}

START_TEST(it_starts_on_the_smallest_stack)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, &attributes, churn_with_stack_in_use, NULL), 0);
    pthread_join(thread, NULL);
    ck_assert_uint_gt(jemalloc_usage().live_bytes, 0);
}
END_TEST

static void *churn_and_trim(void *seed)
{
    for (unsigned round = 0; round < 4; round++) {
        while (!gate_enter())
            continue;
        churn((unsigned)(uintptr_t)seed * 4 + round, 1000);
        jemalloc_trim();
        gate_leave();
    }
    return NULL;
}

START_TEST(threads_and_forks_race_its_start)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, churn_and_trim, (void *)i);
        gate_before_fork();
        jemalloc_before_fork();
        pid_t child = fork();
        gate_after_fork(child == 0);
        if (child == 0) {
            jemalloc_after_fork();
            pthread_create(&threads[0], NULL, churn_and_trim, NULL);
            _exit(pthread_join(threads[0], NULL));
        }
        expect_clean_exit(child);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("jemalloc");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, questions_do_not_start_it);
    tcase_add_test(tests, blocks_are_aligned_zeroed_and_resizable);
    tcase_add_test(tests, it_owns_only_what_it_has_mapped);
    tcase_add_test(tests, failures_keep_errno_and_the_block);
    tcase_add_loop_test(tests, it_starts_once_there_is_room, 0, 64);
    tcase_add_loop_test(tests, it_recovers_from_running_out, 0, 2 * SIZES_TO_RUN_OUT_WITH);
    tcase_add_loop_test(tests, a_refused_request_loses_no_address_space, 8, ROOM_MIBS);
    tcase_add_test(tests, a_growing_block_seldom_moves);
    tcase_add_test(tests, a_burst_goes_back_unasked);
    tcase_add_test(tests, trim_returns_the_rest);
    tcase_add_test(tests, holes_do_not_each_cost_a_mapping);
    tcase_add_test(tests, it_is_deaf_to_malloc_conf);
    tcase_add_test(tests, it_starts_under_a_seccomp_filter);
    tcase_add_test(tests, it_starts_on_the_smallest_stack);
    tcase_add_test(tests, threads_and_forks_race_its_start);
    return run_test_case(tests);
}
