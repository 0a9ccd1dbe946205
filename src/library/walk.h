/* Walking all of a context's blocks, to count them or to check them. */
#ifndef MCXT_WALK_H
#define MCXT_WALK_H

#include "context_plain.h"

/* Checks one context, and prints a warning for each fault.  Returns how many there were. */
size_t walk_check(const mcxt_context *context);

#endif
