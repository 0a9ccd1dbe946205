/* The main() of every program that is made of cases. */
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

#include "cases.h"

/* Only a deadlock should reach this, however busy the machine. */
#define TIME_LIMIT_SECONDS 60

#ifdef MCXT_WITH_JEMALLOC
#define BUILT_IN ALWAYS
#else
#define BUILT_IN (ALWAYS & ~JEMALLOC)
#endif

/* The runner puts a new folder's name in place of the Xs. */
static char live_variable[] = "MCXT_LIVE=/dev/shm/mcxt-test-XXXXXX";

static const struct variant {
    enum setting setting;
    const char *name, *variable;
} variants[] = {
    {GLIBC, "glibc", NULL},
    {AUTO, "auto", NULL},
    {ASET, "aset", "MCXT_POLICY=aset"},
    {GENERATION, "generation", "MCXT_POLICY=generation"},
    {SLAB, "slab", "MCXT_POLICY=slab"},
    {BUMP, "bump", "MCXT_POLICY=bump"},
    {JEMALLOC, "jemalloc", "MCXT_POLICY=jemalloc"},
    {SYSTEM, "system", "MCXT_POLICY=system"},
    {CHECKED, "checked", "MCXT_CHECK=1"},
    {RULED, "ruled", "MCXT_RULES=bump fn=no_such_function"},
    {LIVE, "live", live_variable},
};

static struct test_case *cases, **last_link = &cases;
static unsigned current_setting;
static char **arguments;

void case_register(struct test_case *test)
{
    *last_link = test;
    last_link = &test->next;
}

bool running_under(unsigned settings)
{
    return settings & current_setting;
}

void restart(void)
{
    execv(arguments[0], arguments);
    finish(CASE_FAILED, "exec: %s", strerror(errno));
}

static _Noreturn void start(const struct test_case *test, const struct variant *variant, int output)
{
    const char *shim = getenv("TEST_SHIM");
    expect(shim, "TEST_SHIM must name the shim to test\n");
    clearenv();
    if (variant->setting != GLIBC)
        setenv("LD_PRELOAD", shim, 1);
    if (variant->variable)
        putenv((char *)variant->variable);
    for (size_t i = 0; i < COUNT(test->environment) && test->environment[i]; i++)
        putenv((char *)test->environment[i]);

    setpgid(0, 0);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
        close(descriptor);
    alarm(TIME_LIMIT_SECONDS);
    arguments = (char *[]){arguments[0], (char *)test->name, (char *)variant->name, NULL};
    restart();
}

static char *live_folder(void)
{
    return strchr(live_variable, '=') + 1;
}

static void make_live_folder(void)
{
    memset(strrchr(live_variable, '-') + 1, 'X', strlen("XXXXXX"));
    expect(mkdtemp(live_folder()), "%s: %s\n", live_folder(), strerror(errno));
}

/* A process that is killed leaves its file behind. */
static void remove_live_folder(void)
{
    DIR *folder = opendir(live_folder());
    require(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(live_folder());
}

static bool passes(const struct test_case *test, const struct variant *variant)
{
    int output = memfd_create("output", 0), status;
    require(output >= 0);
    if (variant->setting == LIVE)
        make_live_folder();
    pid_t child = fork();
    if (child == 0)
        start(test, variant, output);
    require(child > 0 && waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    kill(-child, SIGKILL); /* Its own children, if it left any stuck. */
    require(waitpid(child, &status, 0) == child);
    if (variant->setting == LIVE)
        remove_live_folder();

    char said[1024] = "";
    require(pread(output, said, sizeof said - 1, 0) >= 0 && close(output) == 0);
    bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == CASE_SKIPPED;
    bool passed = status == 0 && !*said;
    const char *verdict = passed ? "ok" : skipped ? "skipped" : "FAILED";
    printf("%s: %s %s  %s%s\n", verdict, test->name, variant->name, said,
           WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    fflush(stdout);
    return passed || skipped;
}

/* No setting's name is a part of another's. */
static bool is_wanted(const struct variant *variant)
{
    const char *wanted = getenv("TEST_SETTINGS");
    return !wanted || strstr(wanted, variant->name);
}

int main(int argc, char **argv)
{
    unsigned tried = 0, failed = 0;
    bool found = false;
    arguments = argv;
    for (const struct test_case *test = cases; test; test = test->next) {
        if (argc > 1 && strcmp(argv[1], test->name) != 0)
            continue;
        for (const struct variant *each = variants; each < variants + COUNT(variants); each++) {
            if (argc > 2 && strcmp(argv[2], each->name) == 0) {
                current_setting = each->setting;
                test->run();
                return 0;
            }
            if (argc <= 2 && each->setting & test->settings & BUILT_IN) {
                found = true;
                if (!is_wanted(each))
                    continue;
                tried++;
                failed += !passes(test, each);
            }
        }
    }
    expect(found, "no such case or setting\n");
    printf("%u of %u failed\n", failed, tried);
    return failed != 0;
}
