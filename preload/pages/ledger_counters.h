/* The ledger's counts of calls.  Each thread that has a cache has its own, so as not to share. */
#ifndef MCXT_LEDGER_COUNTERS_H
#define MCXT_LEDGER_COUNTERS_H

#include "pages/ledger.h"

/* For the threads that have none of their own.  It takes atomic additions. */
extern MCXT_HIDDEN struct ledger_counters *shared_counters;

/* Call once, if there is a ledger. */
void counters_start(void);

/* NULL if there is no room.  Both need the gate. */
struct ledger_counters *counters_take(void);
void counters_put_back(struct ledger_counters *counters);

/* A child counts from zero, except for what it holds. */
void counters_after_fork(void);

#endif
