#include "fakes.h"
#include "support.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_privileged;

static bool is_run_by_loader;

/* The program is linked with --wrap for both of these. */
void *__wrap___libc_stack_end;
unsigned long __real_getauxval(unsigned long type);
unsigned long __wrap_getauxval(unsigned long type);

unsigned long __wrap_getauxval(unsigned long type)
{
    if (is_run_by_loader && type == AT_BASE)
        return 0;
    if (is_run_by_loader && type == AT_EXECFN)
        return (uintptr_t) "/lib64/ld-linux-x86-64.so.2";
    return type == AT_SECURE ? is_privileged : __real_getauxval(type);
}

__attribute__((constructor)) static void find_real_stack(void)
{
    extern void *__real___libc_stack_end;
    __wrap___libc_stack_end = __real___libc_stack_end;
}

static void assert_defaults(struct settings settings)
{
    ck_assert_int_eq(settings.policy, POLICY_AUTO);
    ck_assert_uint_eq(settings.rule_count, 0);
    ck_assert_ptr_null(settings.stats);
    ck_assert(!settings.check);
}

START_TEST(an_empty_variable_is_unset)
{
    setenv("MCXT_RULES", "", true);
    setenv("MCXT_RULES_FILE", " ", true);
    setenv("MCXT_STATS", "\"\"", true);
    setenv("MCXT_CHECK", "\r", true);
    setenv("MCXT_UNKNOWN", "", true);
    assert_defaults(settings_with("MCXT_POLICY", ""));
    ck_assert_str_eq(errors(), "");
}
END_TEST

START_TEST(every_policy_has_a_name)
{
    static const char *const names[] = {"auto",  "ASET",         " generation\r", "'slab'",
                                        "Bump ", "\"jemalloc\"", "system"};
    ck_assert_int_eq(settings_with("MCXT_POLICY", names[_i]).policy, _i);
    ck_assert_str_eq(errors(), "");
}
END_TEST

START_TEST(check_is_a_switch)
{
    ck_assert(settings_with("MCXT_CHECK", "1").check);
    ck_assert(settings_with("MCXT_CHECK", "True").check);
    ck_assert(!settings_with("MCXT_CHECK", "0").check);
    ck_assert(!settings_with("MCXT_CHECK", "off").check);
    ck_assert_str_eq(errors(), "");
}
END_TEST

static const struct {
    const char *name, *value, *line;
} mistakes[] = {
    {"MCXT_POLICY", "bumb",
     "mcxt: MCXT_POLICY: unknown policy \"bumb\" (nearest: bump); ignored\n"},
    {"MCXT_POLICY", "a\nb", "\"a\\x0ab\""},
    {"MCXT_POLICY", "jemalloc", "this build has no jemalloc"},
    {"MCXT_RULES", "jemalloc size=1M..", "rule 1: this build has no jemalloc"},
    {"MCXT_POLCY", "slab", "mcxt: MCXT_POLCY: unknown variable (nearest: MCXT_POLICY); ignored\n"},
    {"MCXT_policy", "slab", "(nearest: MCXT_POLICY)"},
    {"MCXT_RULE_FILE", "x", "(nearest: MCXT_RULES_FILE)"},
    {"MCXT_CHECK", "ture", "neither 1 nor 0 (nearest: true)"},
    {"MCXT_DECAY", "500", "mcxt: MCXT_DECAY: \"500\" needs a unit: ms or s; ignored\n"},
    {"MCXT_DECAY", "1.5s", "is not 0, never, or a time such as 500ms or 10s"},
    {"MCXT_DECAY", "-1", "is not 0, never, or a time"},
    {"MCXT_DECAY", "ms", "is not 0, never, or a time"},
    {"MCXT_DECAY", "18446744073709551617s", "is more than a day: write never"},
    {"MCXT_BACKGROUND", "2", "neither 1 nor 0"},
    {"MCXT_HUGE_PAGES", "always", "neither 1 nor 0"},
    {"MCXT_RULES_FILE", "missing", "cannot read missing: No such file or directory"},
    {"MCXT_RULES_FILE", ".", "it is a folder"},
    {"MCXT_RULES_FILE", "fifo", "not a regular file"},
    {"MCXT_STATS", "1", "write stderr, or ./1 for a file"},
    {"MCXT_STATS", "~/report", "no shell has expanded the ~"},
    {"MCXT_STATS", "r-{pdi}.json", "unknown placeholder {pdi} (nearest: {pid})"},
};

START_TEST(a_bad_setting_gets_one_line)
{
    fake_has_jemalloc = false;
    mkfifo("fifo", 0600);
    setenv(mistakes[_i].name, mistakes[_i].value, true);
    struct settings settings;
    errno = EDOM;
    settings_read(&settings);
    ck_assert_int_eq(errno, EDOM);
    assert_defaults(settings);
    assert_contains(errors(), mistakes[_i].line);
    ck_assert_uint_eq(count_lines(errors()), 1);
}
END_TEST

START_TEST(a_privileged_program_opens_no_named_file)
{
    is_privileged = true;
    write_file("rules", "slab\n");
    setenv("MCXT_RULES_FILE", "rules", true);
    assert_defaults(settings_with("MCXT_STATS", "report"));
    assert_contains(errors(), "MCXT_RULES_FILE: a program with raised privileges");
    assert_contains(errors(), "MCXT_STATS: a program with raised privileges");
}
END_TEST

START_TEST(settings_outlive_the_environment)
{
    static char entry[] = "MCXT_RULES=slab lib=server arena=kept";
    putenv(entry);
    struct settings settings = settings_with("MCXT_CHECK", "0");
    memset(entry, '#', sizeof entry - 1);
    ck_assert_str_eq(settings.rules->text, "slab lib=server arena=kept");
    ck_assert_str_eq(settings.rules->arena, "kept");
    ck_assert(rule_matches_site(settings.rules, &fake_site));
}
END_TEST

static void allow_only_exit(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        _exit(EXIT_FAILURE);
}

START_TEST(no_variables_mean_no_system_calls)
{
    pid_t child = fork();
    if (child == 0) {
        allow_only_exit();
        struct settings settings;
        settings_read(&settings);
        syscall(SYS_exit_group, settings.policy != POLICY_AUTO);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(the_environment_is_found_before_libc_has_it)
{
    setenv("MCXT_RULES", "slab exe=other", true); /* so that the program's name is wanted */
    ck_assert_str_eq(output_of("MCXT_POLICY=bump ./probe a b"), "probe bump\n");
}
END_TEST

/* As glibc 2.31 leaves it on x86-64, after "ld.so OPTION... ./server -v". */
static struct {
    uintptr_t reused[6];
    uintptr_t argc;
    char *argv[3];
    char *environment[2];
    uintptr_t auxiliary[4];
    char strings[3][32];
} stack = {
    .reused = {0, 0, 1, (uintptr_t)&stack.argc, 0, 1000},
    .argc = 2,
    .argv = {stack.strings[0], stack.strings[1]},
    .environment = {stack.strings[2]},
    .auxiliary = {AT_PAGESZ},
    .strings = {"./server", "-v", "MCXT_RULES=slab exe=server"},
};

static struct settings settings_from_stack(void)
{
    is_run_by_loader = true;
    stack.auxiliary[1] = getpagesize();
    __wrap___libc_stack_end = &stack;
    char **environment = environ;
    environ = NULL;
    struct settings settings;
    settings_read(&settings);
    environ = environment;
    return settings;
}

START_TEST(arguments_are_found_above_what_the_loader_reused)
{
    struct settings settings = settings_from_stack();
    ck_assert_uint_eq(settings.rule_count, 1);
    ck_assert(settings.rules->in_program);
    ck_assert_str_eq(settings.program, "server");
}
END_TEST

START_TEST(a_stack_that_makes_no_sense_means_no_settings)
{
    stack.argc = 3;
    assert_defaults(settings_from_stack());
}
END_TEST

static const struct {
    const char *first_line, *command, *program;
} scripts[] = {
    {"#!./probe\n", "./job", "job"},
    {"#!/usr/bin/env probe\n", "./job", "job"},
    {"#!/usr/bin/env -S probe -u\n", "./job", "job"},
    {"#!/usr/bin/env probes\n", "probe job", "probe"}, /* only an argument, as to an editor */
    {"", "rm job && ln -s probe job && ./job", "job"},
};

START_TEST(exe_matches_the_program_or_its_script)
{
    write_file("job", scripts[_i].first_line);
    chmod("job", 0700);
    setenv("MCXT_RULES", "slab exe=j?b; bump exe=probe; aset exe=other", true);
    const char *output = output_of(scripts[_i].command);
    ck_assert_ptr_eq(strstr(output, scripts[_i].program), output);
    ck_assert_int_eq(strstr(output, "slab") != NULL, strcmp(scripts[_i].program, "job") == 0);
    assert_contains(output, "bump");
    ck_assert_ptr_null(strstr(output, "aset"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_empty_variable_is_unset);
    tcase_add_loop_test(tests, every_policy_has_a_name, 0, POLICY_COUNT);
    tcase_add_test(tests, check_is_a_switch);
    tcase_add_loop_test(tests, a_bad_setting_gets_one_line, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, a_privileged_program_opens_no_named_file);
    tcase_add_test(tests, settings_outlive_the_environment);
    tcase_add_test(tests, no_variables_mean_no_system_calls);
    tcase_add_test(tests, the_environment_is_found_before_libc_has_it);
    tcase_add_test(tests, arguments_are_found_above_what_the_loader_reused);
    tcase_add_test(tests, a_stack_that_makes_no_sense_means_no_settings);
    tcase_add_loop_test(tests, exe_matches_the_program_or_its_script, 0, COUNT_OF(scripts));
}
