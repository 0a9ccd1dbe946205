/* Reading a process's figures from /proc. */
#ifndef BENCH_PROC_H
#define BENCH_PROC_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* NULL once the process has gone. */
static inline FILE *proc_open(pid_t pid, const char *file)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return fopen(path, "re");
}

/* If `line` starts with `label`, such as "Rss:", stores the number that follows. */
static inline bool proc_match(const char *line, const char *label, long *value)
{
    if (strncmp(line, label, strlen(label)) != 0)
        return false;
    *value = strtol(line + strlen(label), NULL, 10);
    return true;
}

/* The number after `label` in a file such as "status", or 0 once the process has gone. */
static inline long proc_field(pid_t pid, const char *file, const char *label)
{
    char line[256];
    long value = 0;
    FILE *stream = proc_open(pid, file);
    if (!stream)
        return 0;
    while (fgets(line, sizeof line, stream) && !proc_match(line, label, &value))
        continue;
    (void)fclose(stream);
    return value;
}

#endif
