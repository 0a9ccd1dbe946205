/*
 * A file that the process keeps mapped, for others to read.  No descriptor is kept.  These change
 * errno.
 */
#ifndef MCXT_LIVE_FILE_H
#define MCXT_LIVE_FILE_H

#include <limits.h>

#include "compiler.h"

/* Zero it, and set the first three. */
struct live_file {
    const char *variable; /* that asked for it */
    const char *folder;
    const char *suffix;
    int creator;
    char path[PATH_MAX];
};

/*
 * Makes this process's file, all one hole, and maps it with no access.  A forked child may give the
 * address of its parent's mapping, which this replaces.  Otherwise `*size` may be lowered to what
 * the process is allowed.  On NULL it has said why.
 */
void *live_file_create(struct live_file *file, void *address, size_t *size);

/* Makes pages writable, with room set aside for them.  Without that, a write could be SIGBUS. */
bool live_file_open_pages(char *start, size_t size);

/* Says why, and removes it. */
void live_file_abandon(const struct live_file *file, int error);

/* Only in the process that made it. */
void live_file_remove(const struct live_file *file);

#endif
