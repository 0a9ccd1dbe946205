/*
 * measure [-f | -t] [-v] [-c CLIENT] PROGRAM [ARG...]
 *
 * Runs PROGRAM with LD_PRELOAD=$PRELOAD, watches it from outside and prints one line of JSON.
 * Its output is checksummed, and each line "@dropped" in it starts the countdown to a settled
 * sample.
 *
 * -c  The executable CLIENT runs without the preload and supplies that output instead.  Its
 *     descriptor 0 is a socket joined to PROGRAM's input and output.
 * -f  $PRELOAD is live.c, and the memory figures are the floor.
 * -t  The memory figures are the PSS of PROGRAM's whole process tree.
 * -v  Each settled sample is also printed to stderr as it is taken.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "clock.h"
#include "sample.h"

#define SAMPLE_SECONDS 0.005
#define TREE_SAMPLE_SECONDS 0.05 /* PSS walks the page tables, which takes milliseconds */
#define TRACE_SECONDS 0.02
#define SETTLE_SECONDS 2.0

/* The inside of a JSON array that grows. */
struct series {
    FILE *stream;
    char *text;
    size_t length;
    size_t count;
};

struct run {
    char **program;
    char *client[2];
    bool whole_tree, verbose;
    struct live_counters *live;

    pid_t program_pid, client_pid;
    int output;
    uint64_t checksum;
    size_t marker_matched;

    /* Times are in seconds since `start`, and sizes in KiB. */
    double start, sampled_at, traced_at, dropped_at, settled_at, wall;
    bool settling;
    double area;
    long peak, first_settled, settled;
    struct series trace, each_settled;
    struct rusage usage;
};

/* Returns the stream on which to print the next element. */
static FILE *series_next(struct series *series)
{
    if (series->count++ > 0)
        (void)fputs(", ", series->stream);
    else
        series->stream = open_memstream(&series->text, &series->length);
    if (!series->stream)
        err(1, "open_memstream");
    return series->stream;
}

static void series_print(struct series *series, const char *key)
{
    if (series->stream && fclose(series->stream) != 0)
        err(1, "%s", key);
    printf(", \"%s\": [%s]", key, series->text ? series->text : "");
    free(series->text);
}

static double elapsed(const struct run *run)
{
    return seconds_now() - run->start;
}

static void note_drop(struct run *run)
{
    if (run->settling)
        errx(1, "%s dropped its load again before it settled", run->program[0]);
    run->settling = true;
    run->dropped_at = elapsed(run);
}

/* Checksums the output that is waiting, with FNV-1a.  Returns false at its end. */
static bool consume_output(struct run *run)
{
    static const char marker[] = "\n@dropped\n";
    char buffer[65536];
    ssize_t count = read(run->output, buffer, sizeof buffer);
    for (ssize_t i = 0; i < count; i++) {
        run->checksum = (run->checksum ^ (unsigned char)buffer[i]) * 0x100000001b3;
        if (buffer[i] != marker[run->marker_matched]) {
            run->marker_matched = buffer[i] == '\n';
        } else if (!marker[++run->marker_matched]) {
            note_drop(run);
            run->marker_matched = 1;
        }
    }
    return count > 0;
}

/* Returns once the exec has happened.  The client passes a null `preload`. */
static pid_t spawn(char **argv, int in, int out, const char *preload, struct live_counters *live)
{
    int started[2];
    char byte = 0;
    if (pipe2(started, O_CLOEXEC) != 0)
        err(1, "pipe");
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(in, STDIN_FILENO);
        dup2(out, STDOUT_FILENO);
        if (preload && *preload)
            setenv("LD_PRELOAD", preload, 1);
        if (live)
            live->pid = getpid();
        execvp(argv[0], argv);
        err(127, "%s", argv[0]);
    }
    close(started[1]);
    if (read(started[0], &byte, 1) < 0)
        err(1, "read");
    close(started[0]);
    return pid;
}

static void start(struct run *run)
{
    int output[2];
    int link[2];
    if (pipe2(output, O_CLOEXEC) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        err(1, "pipe");
    run->start = seconds_now();
    run->output = output[0];
    int in = STDIN_FILENO;
    int out = output[1];
    if (run->client[0]) {
        run->client_pid = spawn(run->client, link[0], output[1], NULL, NULL);
        in = out = link[1];
    }
    run->program_pid = spawn(run->program, in, out, getenv("PRELOAD"), run->live);
    close(link[0]);
    close(link[1]);
    close(output[1]);
}

static struct live_counters *share_counters(void)
{
    char number[16];
    int fd = memfd_create("live", 0);
    if (fd < 0 || ftruncate(fd, sizeof(struct live_counters)) != 0)
        err(1, "shared counters");
    struct live_counters *live =
        mmap(NULL, sizeof *live, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (live == MAP_FAILED)
        err(1, "shared counters");
    (void)snprintf(number, sizeof number, "%d", fd);
    setenv("LIVE_FD", number, 1);
    return live;
}

/* Returns whether `pid` has ended; exits if it ended badly. */
static bool reap(pid_t pid, const char *what, int options, struct rusage *usage)
{
    int status = 0;
    if (wait4(pid, &status, options, usage) != pid)
        return false;
    if (WIFSIGNALED(status))
        errx(1, "%s: %s", what, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        errx(1, "%s: exit status %d", what, WEXITSTATUS(status));
    return true;
}

static void note_settled(struct run *run, double time, long kib)
{
    run->settling = false;
    run->settled_at = time;
    run->settled = kib;
    if (!run->first_settled)
        run->first_settled = kib;
    (void)fprintf(series_next(&run->each_settled), "%ld", kib);
    if (run->verbose)
        (void)fprintf(stderr, "%7.1f s  burst %zu settled at %.1f MiB\n", time,
                      run->each_settled.count, (double)kib / 1024);
}

static void take_sample(struct run *run)
{
    double time = elapsed(run);
    long kib = run->live         ? sample_floor(run->program_pid, run->live)
               : run->whole_tree ? sample_tree(run->program_pid)
                                 : sample_rss(run->program_pid);
    run->area += (double)kib * (time - run->sampled_at);
    run->sampled_at = time;
    if (!kib)
        return;
    if (kib > run->peak)
        run->peak = kib;
    bool settled = run->settling && time >= run->dropped_at + SETTLE_SECONDS;
    if (settled)
        note_settled(run, time, kib);
    if (settled || time - run->traced_at >= TRACE_SECONDS) {
        (void)fprintf(series_next(&run->trace), "[%.3f, %ld]", time, kib);
        run->traced_at = time;
    }
}

static void watch(struct run *run)
{
    double interval = run->whole_tree ? TREE_SAMPLE_SECONDS : SAMPLE_SECONDS;
    struct pollfd output = {.fd = run->output, .events = POLLIN};
    while (!reap(run->program_pid, run->program[0], WNOHANG, &run->usage)) {
        if (run->client_pid && reap(run->client_pid, run->client[0], WNOHANG, NULL))
            run->client_pid = 0;
        int wait_ms = output.fd < 0 ? 1 : (int)(SAMPLE_SECONDS * 1000);
        if (poll(&output, 1, wait_ms) > 0 && !consume_output(run))
            output.fd = -1;
        if (elapsed(run) - run->sampled_at >= interval)
            take_sample(run);
    }
    run->wall = elapsed(run);
    while (consume_output(run))
        continue;
    if (run->client_pid)
        reap(run->client_pid, run->client[0], 0, NULL);
    if (run->settling)
        errx(1, "%s ended before it settled", run->program[0]);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void print_record(struct run *run)
{
    /* The kernel's high-water mark catches a spike between two samples. */
    if (!run->live && !run->whole_tree && run->usage.ru_maxrss > run->peak)
        run->peak = run->usage.ru_maxrss;
    printf("{\"checksum\": \"%016" PRIx64 "\", \"wall_s\": %.3f", run->checksum, run->wall);
    if (!run->live)
        printf(", \"cpu_s\": %.3f, \"faults\": %ld",
               seconds_of(run->usage.ru_utime) + seconds_of(run->usage.ru_stime),
               run->usage.ru_minflt + run->usage.ru_majflt);
    printf(", \"peak_kib\": %ld, \"mean_kib\": %.0f", run->peak,
           run->sampled_at > 0 ? run->area / run->sampled_at : (double)run->peak);
    if (run->each_settled.count > 1)
        printf(", \"first_settled_kib\": %ld", run->first_settled);
    if (run->each_settled.count > 0)
        printf(", \"settled_kib\": %ld, \"settled_at_s\": %.3f", run->settled, run->settled_at);
    series_print(&run->each_settled, "each_settled_kib");
    series_print(&run->trace, "trace");
    puts("}");
}

int main(int argc, char **argv)
{
    struct run run = {.checksum = 0xcbf29ce484222325, .marker_matched = 1};
    int option = 0;
    while ((option = getopt(argc, argv, "+c:ftv")) != -1 && option != '?') {
        if (option == 'c')
            run.client[0] = optarg;
        else if (option == 'f')
            run.live = share_counters();
        else if (option == 't')
            run.whole_tree = true;
        else
            run.verbose = true;
    }
    if (option == '?' || optind == argc)
        errx(2, "usage: measure [-f | -t] [-v] [-c CLIENT] PROGRAM [ARG...]");
    run.program = argv + optind;
    start(&run);
    watch(&run);
    print_record(&run);
    return 0;
}
