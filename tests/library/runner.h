/*
 * A test adds itself to the Check case named after its file, so CK_RUN_CASE=tree runs
 * test_tree.c.  Each runs in a process of its own.
 */
#ifndef MCXT_TESTS_LIBRARY_RUNNER_H
#define MCXT_TESTS_LIBRARY_RUNNER_H

#include <check.h>

#include "support.h"

TCase *case_of_file(const char *path);

/* The body runs `count` times, with `variant` counting from 0. */
#define TEST_EACH(name, count)                                                                     \
    static void name##_body(int variant);                                                          \
    START_TEST(name)                                                                               \
    {                                                                                              \
        name##_body(_i);                                                                           \
    }                                                                                              \
    END_TEST                                                                                       \
    __attribute__((constructor)) static void name##_add(void)                                      \
    {                                                                                              \
        tcase_add_loop_test(case_of_file(__FILE__), name, 0, count);                               \
    }                                                                                              \
    static void name##_body(__attribute__((unused)) int variant)

#define TEST(name) TEST_EACH(name, 1)

/* For what only a checking build promises. */
#define CHECKING_TEST_EACH(name, count) TEST_EACH(name, mcxt_is_checking_build() ? (count) : 0)

/* Diverts stderr for the rest of the test, and for the processes that it starts. */
void capture_stderr(void);

/* Takes the lines written since the last call.  Each must be the library's, and hold `message`. */
size_t take_messages(const char *message);

/* Makes the mistake in a child, which must abort with `message`.  Needs capture_stderr(). */
void expect_abort(void (*mistake)(void *), void *argument, const char *message);

#endif
