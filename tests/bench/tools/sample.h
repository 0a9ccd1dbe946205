/* The three ways in which measure.c reads memory from outside.  All give KiB, and 0 when the
 * process has gone. */
#ifndef BENCH_SAMPLE_H
#define BENCH_SAMPLE_H

#include <dirent.h>
#include <err.h>
#include <unistd.h>

#include "live.h"
#include "proc.h"

enum {
    TREE_LIMIT = 256
};

static inline long sample_rss(pid_t pid)
{
    return proc_field(pid, "status", "VmRSS:");
}

static inline bool tree_holds(const pid_t *tree, size_t count, long pid)
{
    for (size_t i = 0; i < count; i++) {
        if (tree[i] == pid)
            return true;
    }
    return false;
}

/* Adds the processes whose parent is in the tree.  Not every kernel has /proc/PID/task/N/children.
 */
static inline size_t tree_grow(pid_t *tree, size_t count)
{
    DIR *all = opendir("/proc");
    if (!all)
        err(1, "/proc");
    for (struct dirent *entry = readdir(all); entry; entry = readdir(all)) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || tree_holds(tree, count, pid) ||
            !tree_holds(tree, count, proc_field(pid, "status", "PPid:")))
            continue;
        if (count == TREE_LIMIT)
            errx(1, "more than %d processes", TREE_LIMIT);
        tree[count++] = pid;
    }
    closedir(all);
    return count;
}

/* The PSS of a process and its descendants, in which a page that they share counts once. */
static inline long sample_tree(pid_t root)
{
    pid_t tree[TREE_LIMIT] = {root};
    size_t count = 1;
    for (size_t before = 0; before != count;) {
        before = count;
        count = tree_grow(tree, count);
    }
    long total = 0;
    for (size_t i = 0; i < count; i++)
        total += proc_field(tree[i], "smaps_rollup", "Pss:");
    /* The share of one that exited meanwhile has passed to the others, and may be counted twice. */
    for (size_t i = 0; i < count; i++) {
        if (!sample_rss(tree[i]))
            return 0;
    }
    return total;
}

/* RSS outside the heap + requested bytes of small blocks + touched pages of big blocks. */
static inline long sample_floor(pid_t pid, struct live_counters *live)
{
    long total = atomic_exchange(&live->small_high, live->small) / 1024;
    bool in_heap = false;
    char line[4352];
    FILE *smaps = proc_open(pid, "smaps");
    if (!smaps)
        return 0;
    while (fgets(line, sizeof line, smaps)) {
        long kib = 0;
        if (proc_match(line, "Rss:", &kib)) {
            total += in_heap ? 0 : kib;
            in_heap = false;
        } else if (strstr(line, "[heap]")) {
            in_heap = true;
        }
    }
    (void)fclose(smaps);
    return total;
}

#endif
