/* What the tests of other allocators share. */
#ifndef MCXT_TESTS_FOREIGN_SUPPORT_H
#define MCXT_TESTS_FOREIGN_SUPPORT_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "compiler.h"

static inline bool is_filled(const void *block, size_t size, int byte)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)block)[i] != (unsigned char)byte)
            return false;
    return true;
}

#define FILTER_LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FILTER_RETURN(action) BPF_STMT(BPF_RET, action)
#define FILTER_SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, count)

static inline bool install_filter(struct sock_filter *rules, size_t count)
{
    struct sock_fprog filter = {(unsigned short)count, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

#ifdef CHECK_MAJOR_VERSION
/* Gives the program's exit status. */
static inline int run_test_case(TCase *tests)
{
    Suite *suite = suite_create("foreign");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK); /* each test needs allocators not yet started */
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures != 0;
}
#endif

#endif
