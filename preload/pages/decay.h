/*
 * How much empty memory the process may keep resident.
 *
 * Returning a page and faulting it back costs as much as a thousand mallocs, yet a process that
 * goes idle may never call again.  So the program earns its cache:
 *
 *   - The ceiling is the most that was in use in the last second.  What is in use and what is kept
 *     stay under it together, so the cache does not raise the peak, and it ends when the load does.
 *   - A fault below the ceiling is one that keeping more would have saved, and earns that much.
 *   - A fault at the ceiling means that the free pages were the wrong shape.  Giving back as many
 *     again would go on for ever, so such faults slowly buy some slack above the ceiling.
 *   - What has been earned is for cycles like those that earned it.  Memory that is freed after
 *     a far longer hold, as when a collector runs once the load has gone, is not kept.
 *
 * This is arithmetic only: the caller has the lock, the clock and the pages.
 */
#ifndef MCXT_DECAY_H
#define MCXT_DECAY_H

#include "compiler.h"

/* For `time_limit`, which is otherwise in milliseconds. */
#define DECAY_ADAPTS UINT64_MAX
#define DECAY_NEVER (UINT64_MAX - 1)

/* What a program may keep without earning it: enough for a system call to return many pages. */
#define DECAY_BASE (1 * MIB)

#define DECAY_SLOTS 10

/* A tenth of the window of time that is remembered. */
struct decay_slot {
    size_t high;   /* the most that was in use */
    size_t freed;  /* the sum of every fall in that */
    size_t drop;   /* the furthest that it was below the ceiling */
    uint64_t hold; /* the longest time from a draw to a fall */
};

struct decay {
    uint64_t time_limit; /* how long an empty page may stay */
    size_t floor;        /* what the program has asked to have kept */

    struct decay_slot current, past[DECAY_SLOTS - 1]; /* the newest first */
    struct decay_slot past_total;
    uint64_t slot_start, last_seen;
    size_t used, used_at_slot_start;

    size_t ceiling;
    size_t fall_per_ms; /* of the ceiling; 0 if it is not falling */
    size_t earned;
    size_t slack;

    /* A draw is a rise in `used` that is large for the credit.  It may come in steps. */
    size_t risen; /* since the last */
    uint64_t last_draw;
    uint64_t usual_hold; /* when credit was last earned */
};

struct decay_sample {
    size_t used;
    size_t kept;    /* empty and resident */
    size_t faulted; /* since the last sample; these bytes are in `used` too */
};

/* Call whenever the heap has changed, and now and then when it has not.  `now` is in ms. */
void decay_observe(struct decay *decay, struct decay_sample sample, uint64_t now);

/* How much may be kept, as of the last sample. */
size_t decay_allowance(const struct decay *decay);

#endif
