/* The MCXT_ environment variables, read once. */
#ifndef MCXT_SETTINGS_H
#define MCXT_SETTINGS_H

#include "pages/decay.h"
#include "place/rules.h"

struct settings {
    enum policy policy;
    const struct rule *rules; /* in order of precedence */
    size_t rule_count;
    const char *stats;   /* NULL, "stderr", or an absolute path with {pid} and {exe} still in it */
    const char *live;    /* NULL, or an absolute path */
    const char *program; /* what {exe} stands for */
    uint64_t decay;      /* as `time_limit` in pages/decay.h */
    size_t trim_threshold; /* from glibc's variables; or 0 */
    bool check, background, huge_pages;
    bool is_recorded; /* `live` is from MCXT_RECORD */

    const char *stats_variable; /* "MCXT_STATS=...", as a child process inherits it */
    size_t stats_folder_length; /* of the working folder at the start of `stats`: not a pattern */
};

/* What holds when no variable is set.  Only a variable can make the program's name matter. */
#define SETTINGS_DEFAULT                                                                           \
    ((struct settings){.policy = POLICY_AUTO, .program = "", .decay = DECAY_ADAPTS})

/*
 * Fills in `settings`, with one line on stderr for each thing that it ignores.  Works from
 * the first malloc of a process, before libc's or the shim's constructors.  Does not call
 * malloc or change errno, and with no variable set makes no system call.
 */
void settings_read(struct settings *settings);

#endif
