/*
 * Learning which sites' chunks survive in groups, so that each burst pins less than the last.
 *
 * While the heap grows, short rows of consecutive allocations are sampled, and their deaths noted.
 * After a drop, a site survives in groups if most of its chunks lived to the top, few outlived the
 * drop, and those few were born next to other survivors.  If that would free enough pages, all such
 * sites allocate side by side, in order of birth, until a later drop says otherwise.
 */
#ifndef MCXT_LEARNER_H
#define MCXT_LEARNER_H

#include "learn/lesson.h"
#include "learn/survey.h"

/* A thread reports its change in live bytes in steps of this. */
#define LEARNER_STEP ((ptrdiff_t)(16 * KIB))

struct learner_thread {
    ptrdiff_t unreported;
    uint32_t row;        /* that it is filling */
    uint16_t calls_left; /* before it gives up on that; 0 if it has no row */
    uint16_t false_alarms;
};

extern THREAD_LOCAL struct learner_thread learner_thread;

/* Without this it does nothing. */
void learner_start(void);

/* For bytes that the thread has taken from blocks, or given back. */
MCXT_FAST void learner_count(ptrdiff_t bytes)
{
    learner_thread.unreported += bytes;
}

/* Both need the gate.  The first returns true if the thread is adding to a burst. */
bool learner_report(void);
void learner_tick(uint64_t now);

MCXT_FAST bool learner_wants_births(void)
{
    return learner_thread.calls_left > 0;
}

/* These pass the gate by themselves.  `chunk` is NULL for one that auto has not placed. */
void learner_note_birth(void *chunk, size_t usable, struct frame frame);

/* Before a chunk goes, if survey_may_have() it. */
void learner_note_free(const void *chunk);

#endif
