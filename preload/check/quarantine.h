/* Freed allocations wait here, clobbered, so that a late write has something to disturb. */
#ifndef MCXT_QUARANTINE_H
#define MCXT_QUARANTINE_H

#include "compiler.h"

/* Frees an allocation whose guard is live, sooner or later. */
void quarantine_admit(char *pointer);

/* Frees all that is waiting.  True if anything was. */
bool quarantine_drain(void);

/* Looks for late writes, and frees nothing. */
void quarantine_verify(void);

void quarantine_before_fork(void);
void quarantine_after_fork(void);

#endif
