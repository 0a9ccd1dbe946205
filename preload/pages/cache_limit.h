/*
 * How much empty memory the process may keep resident.
 *
 * Returning a page and faulting it back costs as much as a thousand mallocs, yet a process
 * that goes idle never calls again.  So the limit is small until the program shows that it
 * wants pages back, and shrinks as soon as it stops showing that.
 *
 * The caller holds the page heap's lock.  Times are in milliseconds.
 */
#ifndef MCXT_CACHE_LIMIT_H
#define MCXT_CACHE_LIMIT_H

#include "compiler.h"

/* Enough to return pages in batches that make the system call cheap. */
#define CACHE_MIN (1 * MIB)

/* As far as glibc's own threshold for keeping large buffers goes. */
#define CACHE_MAX (32 * MIB)

/* A page wanted back after longer than this cost at most a few percent of the time between. */
#define CACHE_PERIOD 100

struct cache_limit {
    size_t floor;     /* what the program has asked to have kept */
    size_t extra;     /* the limit, less CACHE_MIN */
    size_t returned;  /* lately, and not wanted back yet */
    size_t streak;    /* returned since anything was last faulted in */
    size_t traded;    /* given back to make up for faults, less what time has excused */
    size_t low, high; /* the cache's extremes in this period */
    uint64_t returned_at, regretted_at, period_start, trading_resumes;
};

static inline size_t cache_limit_bytes(const struct cache_limit *limit)
{
    return max_size(CACHE_MIN + limit->extra, limit->floor);
}

void cache_limit_note_return(struct cache_limit *limit, size_t bytes, uint64_t now);
void cache_limit_note_fault(struct cache_limit *limit, size_t bytes, uint64_t now);

/*
 * A fault that the cache could not prevent is made up for by giving back as much of the cache,
 * so that the cache never adds to the peak.  False while that would cost too much time.
 */
bool cache_limit_may_trade(const struct cache_limit *limit, uint64_t now);
void cache_limit_note_trade(struct cache_limit *limit, size_t bytes, uint64_t now);

/* Call whenever the cache's size has changed, and now and then when it has not. */
void cache_limit_note_level(struct cache_limit *limit, size_t cached, uint64_t now);

#endif
