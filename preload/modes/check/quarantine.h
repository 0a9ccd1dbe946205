/*
 * Freed allocations wait here, clobbered, so that a late write has something to disturb.
 *
 * Each function that returns a chunk has verified it, and the caller is to free it.
 */
#ifndef MCXT_QUARANTINE_H
#define MCXT_QUARANTINE_H

#include "compiler.h"

/*
 * Takes an allocation whose guard is live.  Returns a chunk that has waited long enough, or NULL.
 */
void *quarantine_admit(char *pointer);

/* Another, while the calling thread's queue has too many bytes; then NULL. */
void *quarantine_take_excess(void);

/* Any that is waiting, or NULL. */
void *quarantine_take_any(void);

/* Looks for late writes, and takes nothing out. */
void quarantine_verify(void);

#endif
