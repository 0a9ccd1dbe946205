/* MCXT_BACKGROUND: a thread that does the heap's timed work while the program makes no calls. */
#ifndef MCXT_BACKGROUND_H
#define MCXT_BACKGROUND_H

#include "heap/parking.h"

/* Before the first allocation.  The thread itself waits until there is something to give back. */
void background_turn_on(void);

/*
 * Ends a call that began with parking_claim(), and starts or wakes the thread if it is needed.
 * `caller` is the address that the call returns to.
 */
void background_end_call(bool has_claimed, uintptr_t caller);

/* In the child, which has no thread until it needs one. */
void background_after_fork(void);

#endif
