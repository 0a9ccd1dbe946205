/* The phase of the stress program in which `auto` learns, and forms a cohort. */
#ifndef MCXT_STRESS_COHORT_H
#define MCXT_STRESS_COHORT_H

#include "support.h"

/* SIGALRM ends a process that is this late, which must be a deadlock. */
#define PATIENCE_SECONDS 120

/* Runs whole cycles of bursts for that long, and frees all.  Fails unless a cohort has formed. */
void cohort_run(unsigned seconds, uint64_t seed);

#endif
