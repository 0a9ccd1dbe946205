/* Which file a process's report goes to.  These change errno. */
#ifndef MCXT_PATH_H
#define MCXT_PATH_H

#include "place/settings.h"

#include <limits.h>

/*
 * Fills in {pid} and {exe}.  Where that would give a child its parent's path, the child's pid
 * goes before the extension.  False if the result is too long.
 */
bool path_expand(char path[PATH_MAX], const struct settings *settings, int pid, bool is_child);

/* Whether the process that started this one is going to write to the same path. */
bool path_is_parents(const struct settings *settings);

bool path_is_json(const char *path);

#endif
