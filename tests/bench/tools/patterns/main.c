/*
 * patterns NAME THREADS    run one allocation pattern and print a line of JSON
 * patterns                 list the patterns, each with the numbers of threads that it is timed at
 *
 * The total work is the same for any number of threads, and takes 0.3 to 0.6 s under glibc.
 * Compile with -fno-builtin, or the compiler removes pairs of malloc and free.
 */
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../argument.h"
#include "../clock.h"
#include "../proc.h"
#include "blocks.h"
#include "patterns.h"

static const struct pattern {
    const char *name;
    pattern_body *body;
    const char *timed_at;
} patterns[] = {
    {"one-size", one_size, "1"},
    {"random-small", random_small, "1"},
    {"random-medium", random_medium, "1"},
    {"many-callers", many_callers, "1"},
    {"tree", tree, "1"},
    {"buffers", buffers, "1"},
    {"strings", strings, "1"},
    {"big-buffers", big_buffers, "1"},
    {"aligned", aligned, "1"},
    {"containers", containers, "1"},
    {"inherit", inherit, "2"},
    {"producer-consumer", producer_consumer, "2"},
    {"larson", larson, "2 8"},
    {"many-to-many", many_to_many, "2 8"},
    {"graphs", graphs, "2 8"},
    {"mixed-sizes", mixed_sizes, "2 8"},
};

static const struct pattern *pattern_called(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strcmp(name, patterns[i].name) == 0)
            return &patterns[i];
    errx(2, "no pattern is called %s; run without arguments for a list", name);
}

static long faults_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void report(const struct pattern *pattern, unsigned threads)
{
    double start = seconds_now();
    uint64_t checksum = run_workers(pattern->body, threads);
    double wall = seconds_now() - start;
    printf("{\"checksum\": \"%016" PRIx64
           "\", \"wall_s\": %.6f, \"peak_kib\": %ld, \"faults\": %ld}\n",
           checksum, wall, proc_field(getpid(), "status", "VmHWM:"), faults_so_far());
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        report(pattern_called(argv[1]), (unsigned)number_between(argv[2], 1, MAX_THREADS));
        return 0;
    }
    if (argc != 1)
        errx(2, "usage: patterns [NAME THREADS]");
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        printf("%s %s\n", patterns[i].name, patterns[i].timed_at);
    return 0;
}
