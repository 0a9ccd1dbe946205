#ifndef TESTS_CONTEXTS_RUN_TESTS_H
#define TESTS_CONTEXTS_RUN_TESTS_H

#include <check.h>

/* Returns main()'s result. */
static inline int run_tests(TCase *tests)
{
    Suite *suite = suite_create("contexts");
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

#endif
