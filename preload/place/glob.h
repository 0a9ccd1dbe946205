/* Shell patterns, without fnmatch(), which allocates and depends on the locale. */
#ifndef MCXT_GLOB_H
#define MCXT_GLOB_H

#include "compiler.h"

/* Knows *, ?, [a-z], [!a-z] and backslash.  Works on bytes, and never recurses. */
bool glob_matches(const char *glob, const char *name);

#endif
