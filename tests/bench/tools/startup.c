/*
 * startup PROGRAM
 *
 * Prints, as a line of JSON, the median time that PROGRAM takes from spawn to exit with
 * LD_PRELOAD=$PRELOAD, and its RSS as it exits.
 */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "proc.h"

enum {
    STARTS = 101
};

static int wait_for(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, 0) != pid)
        err(1, "waitpid");
    return status;
}

static double time_one_start(char **argv)
{
    pid_t pid = 0;
    double start = seconds_now();
    errno = posix_spawn(&pid, argv[0], NULL, NULL, argv, environ);
    if (errno)
        err(1, "%s", argv[0]);
    if (wait_for(pid) != 0)
        errx(1, "%s failed", argv[0]);
    return seconds_now() - start;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

/* ru_maxrss comes from per-CPU counters that lag by 100 kB or more, so stop the child at its exit
 * and have the kernel count its pages. */
static long rss_at_exit(char **argv)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0L, 0L) != 0)
            err(1, "ptrace");
        execv(argv[0], argv);
        err(1, "%s", argv[0]);
    }
    if (!WIFSTOPPED(wait_for(pid)) ||
        ptrace(PTRACE_SETOPTIONS, pid, 0L, (long)(PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL)) != 0 ||
        ptrace(PTRACE_CONT, pid, 0L, 0L) != 0 ||
        wait_for(pid) >> 8 != (SIGTRAP | PTRACE_EVENT_EXIT << 8))
        errx(1, "could not stop %s at its exit", argv[0]);
    long kib = proc_field(pid, "smaps_rollup", "Rss:");
    ptrace(PTRACE_CONT, pid, 0L, 0L);
    wait_for(pid);
    return kib;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: startup PROGRAM");
    const char *preload = getenv("PRELOAD");
    if (preload && *preload)
        setenv("LD_PRELOAD", preload, 1);

    double times[STARTS];
    for (size_t i = 0; i < STARTS; i++)
        times[i] = time_one_start(argv + 1);
    qsort(times, STARTS, sizeof times[0], compare_times);
    printf("{\"wall_s\": %.7f, \"exit_kib\": %ld}\n", times[STARTS / 2], rss_at_exit(argv + 1));
    return 0;
}
