/* Run with the shim preloaded and MCXT_CHECK=1.  None of this is a bug, so nothing may abort. */
#include <check.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler.h"

static size_t bytes_in_use(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static bool is_filled(const char *start, size_t size, char byte)
{
    return size == 0 || (start[0] == byte && memcmp(start, start + 1, size - 1) == 0);
}

START_TEST(usable_size_is_the_requested_size)
{
    for (size_t alignment = 16; alignment <= 4 * KIB; alignment *= 2) {
        for (size_t size = 0; size < 3 * MIB; size += 1 + size / 3) {
            char *block = memalign(alignment, size);
            ck_assert_uint_eq((uintptr_t)block % alignment, 0);
            ck_assert_uint_eq(malloc_usable_size(block), size);
            memset(block, 'a', size);
            block = realloc(block, 2 * size + 1);
            ck_assert_uint_eq(malloc_usable_size(block), 2 * size + 1);
            block = realloc(block, size / 3 + 1);
            ck_assert(is_filled(block, size / 3, 'a'));
            free(block);
        }
    }
}
END_TEST

START_TEST(calloc_zeroes_clobbered_memory)
{
    for (size_t round = 0; round < 20000; round++) {
        size_t size = round % 7 * (round % 5 ? 24 : 3000);
        char *block = calloc(1, size + 1);
        if (!is_filled(block, size + 1, 0))
            ck_abort_msg("%zu bytes are not zero in round %zu", size, round);
        free(block);
    }
}
END_TEST

START_TEST(large_calloc_stays_untouched)
{
    static unsigned char resident[256 * MIB / (4 * KIB)];
    const size_t size = 256 * MIB, page = (size_t)getpagesize();
    char *block = calloc(1, size);
    ck_assert_int_eq(mincore((void *)align_down((uintptr_t)block, page), size, resident), 0);
    size_t touched = 0;
    for (size_t i = 0; i < size / page; i++)
        touched += (resident[i] & 1) * page;
    ck_assert_uint_le(touched, 4 * MIB); /* Either end may have got a huge page. */
    free(block);
}
END_TEST

START_TEST(growth_by_a_byte_copies_a_linear_amount)
{
    const size_t final_size = 1000 * KIB;
    size_t copied = 0;
    char *block = NULL;
    for (size_t size = 1; size <= final_size; size++) {
        uintptr_t before = (uintptr_t)block;
        block = realloc(block, size);
        block[size - 1] = 'g';
        copied += (uintptr_t)block == before ? 0 : size;
    }
    ck_assert(is_filled(block, final_size, 'g'));
    ck_assert_uint_le(copied, 8 * final_size);
    free(block);
}
END_TEST

START_TEST(quarantine_is_bounded)
{
    size_t before = bytes_in_use();
    for (size_t size = 1; size < 16 * MIB; size *= 3) {
        for (int i = 0; i < 1000; i++)
            free(malloc(size));
        ck_assert_uint_le(bytes_in_use(), before + 5 * MIB);
    }
}
END_TEST

START_TEST(quarantine_gives_way_when_memory_runs_out)
{
    const size_t size = 3 * MIB;
    void *held = malloc(size);
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    rlim_t saved = limit.rlim_cur;
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    free(held);
    limit.rlim_cur = 1;
    setrlimit(RLIMIT_AS, &limit);
    held = malloc(size);
    limit.rlim_cur = saved;
    setrlimit(RLIMIT_AS, &limit);
    ck_assert_ptr_nonnull(held);
    free(held);
}
END_TEST

START_TEST(failed_realloc_leaves_the_allocation_whole)
{
    for (size_t size = 10; size < 16 * MIB; size *= 10) {
        char *block = memset(malloc(size), 'w', size);
        volatile size_t impossible = PTRDIFF_MAX;
        char *resized = realloc(block, impossible);
        if (resized)
            abort();
        ck_assert_int_eq(errno, ENOMEM);
        ck_assert(is_filled(block, size, 'w'));
        free(block);
    }
}
END_TEST

static void *_Atomic shared[256];
static atomic_bool is_done;

static void swap_some(unsigned *seed)
{
    for (int i = 0; i < 2000; i++) {
        size_t size = (size_t)rand_r(seed) % (i % 64 ? 300 : 200 * KIB);
        void *taken = atomic_exchange(&shared[rand_r(seed) % COUNT_OF(shared)],
                                      memset(malloc(size), 's', size));
        free(i % 4 ? taken : realloc(taken, size + 1));
    }
}

static void *swap_until_done(void *seed)
{
    while (!is_done)
        swap_some(seed);
    return NULL;
}

/* More threads than the quarantine has queues, so that some share one. */
START_TEST(threads_and_forks)
{
    static unsigned seeds[10];
    pthread_t threads[COUNT_OF(seeds)];
    for (unsigned i = 0; i < COUNT_OF(threads); i++) {
        seeds[i] = i + 1;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, swap_until_done, &seeds[i]), 0);
    }
    for (unsigned round = 0; round < 8; round++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            swap_some(&round);
            exit(EXIT_SUCCESS);
        }
        waitpid(child, &status, 0);
        ck_assert_int_eq(status, 0);
    }
    is_done = true;
    for (unsigned i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("correct use under MCXT_CHECK");
    TCase *all = tcase_create("all");
    tcase_set_timeout(all, 60);
    tcase_add_test(all, usable_size_is_the_requested_size);
    tcase_add_test(all, calloc_zeroes_clobbered_memory);
    tcase_add_test(all, large_calloc_stays_untouched);
    tcase_add_test(all, growth_by_a_byte_copies_a_linear_amount);
    tcase_add_test(all, quarantine_is_bounded);
    tcase_add_test(all, quarantine_gives_way_when_memory_runs_out);
    tcase_add_test(all, failed_realloc_leaves_the_allocation_whole);
    tcase_add_test(all, threads_and_forks);
    suite_add_tcase(suite, all);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
