#include "runner.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../suite.h"

static Suite *suite;

TCase *case_of_file(const char *path)
{
    static const char *last_path;
    static TCase *tests;
    if (last_path && strcmp(path, last_path) == 0)
        return tests;

    static char names[32][32];
    static size_t count;
    char *name = names[count++ % COUNT_OF(names)];
    sscanf(basename(path), "test_%31[^.]", name);
    tests = tcase_create(name);
    tcase_set_timeout(tests, 120);
    if (!suite)
        suite = suite_create(mcxt_is_checking_build() ? "checking build" : "release build");
    suite_add_tcase(suite, tests);
    last_path = path;
    return tests;
}

void fail_at(const char *file, int line, const char *condition)
{
    ck_abort_msg("%s:%d: expected %s", file, line, condition);
    abort();
}

void capture_stderr(void)
{
    int file = memfd_create("stderr", 0);
    EXPECT(file >= 0 && dup2(file, STDERR_FILENO) == STDERR_FILENO);
    close(file);
}

size_t take_messages(const char *message)
{
    static char text[64 * KIB];
    static off_t taken;
    fflush(stderr);
    ssize_t length = pread(STDERR_FILENO, text, sizeof(text) - 1, taken);
    EXPECT(length == 0 || (length > 0 && text[length - 1] == '\n'));
    text[length] = '\0';
    taken += length;

    size_t count = 0;
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1, count++) {
        *end = '\0';
        if (strncmp(line, "mcxt: ", 6) != 0 || !strstr(line, message))
            ck_abort_msg("expected \"%s\", but the line is \"%s\"", message, line);
    }
    return count;
}

void expect_abort(void (*mistake)(void *), void *argument, const char *message)
{
    int status;
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        mistake(argument);
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT, "status %#x for \"%s\"",
                  (unsigned)status, message);
    EXPECT(take_messages(message) == 1);
}

int main(int argc, char **argv)
{
    /* The programs differ only in their library, so a mistake in linking would go unseen. */
    if (argc < 1 || mcxt_is_checking_build() != !!strstr(basename(argv[0]), "checking")) {
        fputs("linked with the wrong build of the library\n", stderr);
        return EXIT_FAILURE;
    }

    return run_suite(suite);
}
