#include "base/message.h"
#include "base/text.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define assert_as_printf(...)                                                                      \
    do {                                                                                           \
        char ours[128];                                                                            \
        char theirs[128];                                                                          \
        ck_assert_int_eq(text_format(ours, sizeof ours, __VA_ARGS__),                              \
                         snprintf(theirs, sizeof theirs, __VA_ARGS__));                            \
        ck_assert_str_eq(ours, theirs);                                                            \
    } while (0)

START_TEST(formats_as_printf_does)
{
    assert_as_printf("%d %d %d %ld %u", 0, -7, INT_MIN, LONG_MIN, UINT_MAX);
    assert_as_printf("%zu %lu %llu", SIZE_MAX, 1UL << 40, ULLONG_MAX);
    assert_as_printf("%x %lx %016lx %p", 0xabcU, ULONG_MAX, 0x12UL, (void *)&errno);
    assert_as_printf("[%5d] [%-5d] [%05d] [%*s] [%-4s]", -42, -42, -42, 4, "ab", "ab");
    assert_as_printf("%.*s %.2s %.9s %c 100%%", 3, "abcdef", "xyz", "short", 'q');
}
END_TEST

START_TEST(truncates_and_terminates)
{
    char buffer[] = "#####";
    ck_assert_uint_eq(text_format(buffer, 0, "%s", "abcdef"), 6);
    ck_assert_str_eq(buffer, "#####");
    ck_assert_uint_eq(text_format(buffer, 4, "%s", "abcdef"), 6);
    ck_assert_mem_eq(buffer, "abc\0#", 5);
}
END_TEST

static const struct {
    const char *given, *terminal, *json;
} escapes[] = {
    {"a\"b\\", "a\"b\\", "a\\\"b\\\\"},
    {"\n\033\x7f", "\\x0a\\x1b\\x7f", "\\u000a\\u001b\\u007f"},
    {"\u00e9\u20ac\U0001F600", "\u00e9\u20ac\U0001F600", "\u00e9\u20ac\U0001F600"},
    {"\xc2\x9b", "\\xc2\\x9b", "\\u009b"},
    {"\xc0\x80", "\\xc0\\x80", "\\ufffd\\ufffd"},                                 /* overlong */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\\ufffd\\ufffd\\ufffd"},                 /* a surrogate */
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\ufffd\\ufffd\\ufffd\\ufffd"}, /* past the end */
    {"\xe2\x82", "\\xe2\\x82", "\\ufffd\\ufffd"},                                 /* cut short */
    {"\xe2\"!", "\\xe2\"!", "\\ufffd\\\"!"},
};

static void assert_escaped(const char *given, enum text_escape escape, const char *expected)
{
    char buffer[64] = {0};
    struct text_writer writer = {
        .buffer = buffer, .capacity = sizeof buffer - 1, .descriptor = -1, .escape = escape};
    text_print(&writer, "%s", given);
    ck_assert_str_eq(buffer, expected);
}

START_TEST(escapes_arguments)
{
    assert_escaped(escapes[_i].given, TEXT_TERMINAL, escapes[_i].terminal);
    assert_escaped(escapes[_i].given, TEXT_JSON, escapes[_i].json);
}
END_TEST

START_TEST(a_message_is_one_whole_line)
{
    message("%s%3000d", "two\nlines", 7);
    assert_contains(errors(), "mcxt: two\\x0alines ");
    assert_contains(errors(), " 7\n");
    ck_assert_uint_eq(count_lines(errors()), 1);
}
END_TEST

START_TEST(a_fatal_message_aborts)
{
    message_fatal("the end");
}
END_TEST

static void break_stderr(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    signal(SIGPIPE, SIG_DFL);
}

START_TEST(a_broken_pipe_leaves_no_trace)
{
    break_stderr();
    errno = EDOM;
    message("lost");
    ck_assert_int_eq(errno, EDOM);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    ck_assert(!sigismember(&blocked, SIGPIPE));
}
END_TEST

START_TEST(only_the_programs_own_sigpipe_stays_pending)
{
    break_stderr();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (_i == 1)
        raise(SIGPIPE);
    message("lost");
    sigpending(&signals);
    ck_assert_int_eq(sigismember(&signals, SIGPIPE), _i);
}
END_TEST

START_TEST(a_full_nonblocking_pipe_is_waited_for)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    char buffer[4096];
    if (fork() == 0) {
        struct text_writer writer = {
            .buffer = buffer, .capacity = sizeof buffer, .descriptor = ends[1]};
        text_print(&writer, "%*s", (int)MIB, "");
        _exit(text_flush(&writer));
    }
    close(ends[1]);
    usleep(50000);
    size_t total = 0;
    for (ssize_t got = 0; (got = read(ends[0], buffer, sizeof buffer)) > 0;)
        total += (size_t)got;
    ck_assert_uint_eq(total, MIB);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, formats_as_printf_does);
    tcase_add_test(tests, truncates_and_terminates);
    tcase_add_loop_test(tests, escapes_arguments, 0, COUNT_OF(escapes));
    tcase_add_test(tests, a_message_is_one_whole_line);
    tcase_add_test_raise_signal(tests, a_fatal_message_aborts, SIGABRT);
    tcase_add_test(tests, a_broken_pipe_leaves_no_trace);
    tcase_add_loop_test(tests, only_the_programs_own_sigpipe_stays_pending, 0, 2);
    tcase_add_test(tests, a_full_nonblocking_pipe_is_waited_for);
}
