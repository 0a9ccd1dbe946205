/* The main() of each test program in this folder. */
#ifndef MCXT_TESTS_SITE_SUITE_H
#define MCXT_TESTS_SITE_SUITE_H

#include <check.h>
#include <stdlib.h>

static inline int run_case(const char *name, TCase *tests)
{
    Suite *suite = suite_create(name);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
