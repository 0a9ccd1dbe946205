/*
 * What the cases that bound memory, page faults or system calls have in common.  None of it
 * calls malloc, apart from what starting a thread needs.
 *
 * Some also run on glibc, to show that their bound is fair.  To see figures for any allocator:
 *
 *     TEST_FIGURES=1 LD_PRELOAD=LIBRARY tests/pressure/cases CASE auto
 */
#ifndef TESTS_PRESSURE_SUPPORT_H
#define TESTS_PRESSURE_SUPPORT_H

#include <semaphore.h>

#include "../dropin/cases.h"

/* `what` follows the figure in the message, as in "KiB resident". */
void expect_at_most(size_t figure, size_t bound, const char *what);
void expect_resident_at_most(size_t bound);

size_t page_faults(void);
size_t page_size(void);

/* Both ends are included.  The sequence is the same on every run; threads must take turns. */
size_t random_between(size_t low, size_t high);
void shuffle(void **items, size_t count);

/* A thread that sleeps until it is given a job.  Jobs run one at a time, so runs are repeatable. */
struct worker {
    sem_t start, done;
    void (*job)(size_t number);
    size_t number; /* in its pool */
};

void pool_start(struct worker *pool, size_t count);

/* These two return when the job is done. */
void worker_run(struct worker *worker, void (*job)(size_t number));
void pool_run_in_turn(struct worker *pool, size_t count, void (*job)(size_t number));

/* Calls malloc from one of this many call sites. */
#define SITE_COUNT 1024
void *malloc_at_site(size_t site, size_t size);

#endif
