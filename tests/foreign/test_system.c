/* exports.h and system.h.  They are linked into this program, which so plays the shim. */
#include <check.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "foreign/system.h"
#include "site/exports.h"
#include "support.h"

/* Plain, with several versions, and chosen at load time. */
static const char *const libc_functions[] = {"malloc", "dlclose", "pthread_cond_wait", "strlen"};

START_TEST(next_agrees_with_dlsym)
{
    ck_assert_ptr_nonnull(system_next(libc_functions[_i]));
    ck_assert_ptr_eq(system_next(libc_functions[_i]), dlsym(RTLD_NEXT, libc_functions[_i]));
}
END_TEST

START_TEST(missing_names_are_not_found)
{
    ck_assert_ptr_null(system_next("no_such_function"));
    ck_assert_ptr_null(system_next(""));
    ck_assert_ptr_null(system_extension("mallocx"));
    ck_assert_ptr_null(exports_find(exports_program(), "malloc"));
}
END_TEST

START_TEST(references_are_told_from_definitions)
{
    ck_assert(exports_lacks(exports_program(), "dlerror"));
    ck_assert(!exports_lacks(exports_program(), "no_such_function"));
    ck_assert(!exports_lacks(exports_libc(), "dlerror"));
}
END_TEST

START_TEST(first_use_keeps_dlerror_and_errno)
{
    ck_assert_ptr_null(dlsym(RTLD_DEFAULT, "no_such_function"));
    errno = EXDEV;
    system_free(system_malloc(10));
    int error = errno;
    const char *text = dlerror();
    ck_assert_int_eq(error, EXDEV);
    ck_assert(text && strstr(text, "no_such_function"));
}
END_TEST

START_TEST(blocks_are_glibcs)
{
    char *block = system_realloc(strdup("kept"), 5000);
    ck_assert_str_eq(block, "kept");
    ck_assert_uint_eq(system_usable_size(block), malloc_usable_size(block));
    ck_assert(!system_is_stray(block));
    free(block);

    block = system_calloc(100, 50);
    ck_assert(is_filled(block, 5000, 0));
    system_free(block);

    block = system_memalign(4096, 1);
    ck_assert_uint_eq((uintptr_t)block % 4096, 0);
    system_free(block);

    errno = 0;
    block = system_malloc(SIZE_MAX);
    ck_assert(!block && errno == ENOMEM);
}
END_TEST

START_TEST(statistics_wait_for_first_use)
{
    ck_assert_uint_eq(system_mallinfo2().arena, 0);
    void *block = system_malloc(5000);
    ck_assert_uint_ge(system_mallinfo2().uordblks, 5000);
    system_free(block);
}
END_TEST

static int impostor(void)
{
    return 42;
}

START_TEST(repointing_fools_only_the_loader)
{
    void *original = dlsym(RTLD_NEXT, "pthread_cond_wait");
    exports_repoint(exports_libc(), "pthread_cond_wait", impostor);
    ck_assert_ptr_eq(dlsym(RTLD_NEXT, "pthread_cond_wait"), impostor);
    ck_assert_ptr_eq(system_next("pthread_cond_wait"), original);
}
END_TEST

START_TEST(repointing_leaves_the_unexpected_alone)
{
    void *variable = dlsym(RTLD_NEXT, "opterr");
    exports_repoint(exports_libc(), "opterr", impostor);
    ck_assert_ptr_eq(dlsym(RTLD_NEXT, "opterr"), variable);
}
END_TEST

START_TEST(repointing_twice_keeps_the_original)
{
    void *original = dlsym(RTLD_NEXT, "getpgrp");
    exports_repoint(exports_libc(), "getpgrp", system_malloc);
    exports_repoint(exports_libc(), "getpgrp", impostor);
    ck_assert_ptr_eq(dlsym(RTLD_NEXT, "getpgrp"), impostor);
    ck_assert_ptr_eq(system_next("getpgrp"), original);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("system");
    tcase_add_loop_test(tests, next_agrees_with_dlsym, 0, COUNT_OF(libc_functions));
    tcase_add_test(tests, missing_names_are_not_found);
    tcase_add_test(tests, references_are_told_from_definitions);
    tcase_add_test(tests, first_use_keeps_dlerror_and_errno);
    tcase_add_test(tests, blocks_are_glibcs);
    tcase_add_test(tests, statistics_wait_for_first_use);
    tcase_add_test(tests, repointing_fools_only_the_loader);
    tcase_add_test(tests, repointing_leaves_the_unexpected_alone);
    tcase_add_test(tests, repointing_twice_keeps_the_original);
    return run_test_case(tests);
}
