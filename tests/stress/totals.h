/* The running totals in the process's own live file. */
#ifndef MCXT_STRESS_TOTALS_H
#define MCXT_STRESS_TOTALS_H

/* For when all is freed, and the other threads have gone.  Does nothing without MCXT_LIVE. */
void totals_verify(void);

#endif
