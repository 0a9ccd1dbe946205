#include "pages/decay.h"

#include <string.h>

/* The window is then a second.  That bridges a gap of half a second, and the work around it. */
#define ADAPTIVE_SLOT_MS 100

/*
 * The ceiling comes down over this many slots, from when it is first seen to be too high.  So no
 * one call returns everything, and a program that wakes from a long sleep finds its pages there.
 */
#define FALL_SLOTS 3

/* The ceiling waits for a program that will be back there within this many slots, at its pace. */
#define CLIMB_SLOTS 32

/* While anything is being freed.  Giving back the last few pages would be all system calls. */
#define LEAST_WHILE_BUSY (256 * KIB)

/*
 * Slack does raise the peak, so a page of it costs this many faults, and growth by as many pages
 * takes it away again.  It leaks too, in half a minute, to find out whether it is still needed.
 */
#define FAULTS_PER_SLACK 8
#define SLACK_LEAK_DIVISOR 256

/*
 * Growth leaves this part of the ceiling, for the temporaries of the work that is growing the heap.
 */
#define SMALL_SLACK_DIVISOR 128

/* About what the holes come to in a first-fit heap that keeps them all, as glibc's does. */
#define MOST_SLACK_DIVISOR 4

/* A program that takes less than this part of its credit is not in the cycle that earned it. */
#define DRAW_DIVISOR 8

/* Short holds vary most, so one is unusual only if it is twice the usual and also this long. */
#define LEAST_UNUSUAL_HOLD_MS 500

static size_t minus(size_t a, size_t b)
{
    return a - min_size(a, b);
}

/* Under a time limit, the window and the fall fit into it together. */
static uint64_t slot_ms(const struct decay *decay)
{
    return decay->time_limit >= DECAY_NEVER
               ? ADAPTIVE_SLOT_MS
               : max_size(decay->time_limit / (DECAY_SLOTS + FALL_SLOTS), 1);
}

static size_t freed_lately(const struct decay *decay)
{
    return decay->current.freed + decay->past_total.freed;
}

static bool is_climbing_back(const struct decay *decay)
{
    size_t rise = minus(decay->used, decay->used_at_slot_start);
    return decay->time_limit == DECAY_ADAPTS && rise > (decay->ceiling - decay->used) / CLIMB_SLOTS;
}

static void merge(struct decay_slot *into, const struct decay_slot *slot)
{
    into->high = max_size(into->high, slot->high);
    into->freed += slot->freed;
    into->drop = max_size(into->drop, slot->drop);
    into->hold = max_size(into->hold, slot->hold);
}

static void close_slot(struct decay *decay)
{
    struct decay_slot *oldest = &decay->past[COUNT_OF(decay->past) - 1];
    struct decay_slot carried = is_climbing_back(decay) ? *oldest : (struct decay_slot){0};
    memmove(decay->past + 1, decay->past, sizeof decay->past - sizeof *decay->past);
    merge(oldest, &carried);
    decay->past[0] = decay->current;
    decay->current = (struct decay_slot){.high = decay->used, .drop = decay->ceiling - decay->used};
    decay->used_at_slot_start = decay->used;

    decay->past_total = (struct decay_slot){0};
    for (const struct decay_slot *slot = decay->past; slot <= oldest; slot++)
        merge(&decay->past_total, slot);
    decay->slack = min_size(decay->slack - decay->slack / SLACK_LEAK_DIVISOR, freed_lately(decay));
}

/* Pages that nobody has wanted for a whole window were not worth earning. */
static void lower_ceiling(struct decay *decay, uint64_t elapsed)
{
    size_t excess = decay->ceiling - max_size(decay->current.high, decay->past_total.high);
    uint64_t fall_ms = FALL_SLOTS * slot_ms(decay);
    size_t fall = min_size(excess, decay->fall_per_ms * min_size(elapsed, fall_ms));
    decay->ceiling -= fall;
    decay->earned = minus(decay->earned, fall);
    decay->fall_per_ms = excess > fall ? max_size(decay->fall_per_ms, excess / fall_ms + 1) : 0;
}

static void pass_time(struct decay *decay, uint64_t now)
{
    uint64_t slots = (now - decay->slot_start) / slot_ms(decay);
    decay->slot_start += slots * slot_ms(decay);
    for (uint64_t i = 0; i < min_size(slots, DECAY_SLOTS + 1); i++)
        close_slot(decay);
    lower_ceiling(decay, now - decay->last_seen);
    decay->last_seen = now;
}

/*
 * The part of the faults that a larger credit would have saved.  None beyond the deepest drop
 * would.
 */
static size_t avoidable_faults(const struct decay *decay, struct decay_sample sample)
{
    size_t resident_before = minus(sample.used + sample.kept, sample.faulted);
    size_t deepest = max_size(decay->current.drop, decay->past_total.drop);
    size_t most = min_size(minus(decay->ceiling, resident_before), minus(deepest, decay->earned));
    return min_size(sample.faulted, most);
}

static void learn_from_faults(struct decay *decay, struct decay_sample sample)
{
    size_t avoidable = avoidable_faults(decay, sample);
    size_t growth = minus(sample.used, decay->ceiling);
    size_t misfits = minus(sample.faulted - avoidable, growth);
    decay->ceiling += growth;
    decay->earned += avoidable;
    if (avoidable)
        decay->usual_hold = max_size(decay->current.hold, decay->past_total.hold);

    size_t slack = decay->slack + misfits / FAULTS_PER_SLACK;
    slack -=
        min_size(growth / FAULTS_PER_SLACK, minus(slack, decay->ceiling / SMALL_SLACK_DIVISOR));
    decay->slack = min_size(slack, decay->ceiling / MOST_SLACK_DIVISOR);
}

/* Credit that lapses takes no page that is kept already: those go as the ceiling falls. */
static void time_holds(struct decay *decay, size_t used)
{
    decay->risen += minus(used, decay->used);
    if (decay->risen >= max_size(decay->earned / DRAW_DIVISOR, DECAY_BASE)) {
        decay->risen = 0;
        decay->last_draw = decay->last_seen;
    }
    if (used >= decay->used)
        return;
    uint64_t hold = decay->last_seen - decay->last_draw;
    decay->current.hold = max_size(decay->current.hold, hold);
    if (hold > max_size(2 * decay->usual_hold, LEAST_UNUSUAL_HOLD_MS))
        decay->earned = min_size(decay->earned, decay->ceiling - decay->used);
}

void decay_observe(struct decay *decay, struct decay_sample sample, uint64_t now)
{
    /* A thread may have read the clock long before it got the lock. */
    if (now > decay->last_seen)
        pass_time(decay, now);
    time_holds(decay, sample.used);
    learn_from_faults(decay, sample);
    decay->current.high = max_size(decay->current.high, sample.used);
    decay->current.freed += minus(decay->used, sample.used);
    decay->current.drop = max_size(decay->current.drop, decay->ceiling - sample.used);
    decay->used = sample.used;
}

/*
 * A drop of more than twice what has been earned is not the program's usual cycle but the end of a
 * burst, perhaps its last call for a long time.  By three times, nothing is left of the credit.
 */
static size_t credit(const struct decay *decay, size_t drop)
{
    if (decay->time_limit != DECAY_ADAPTS)
        return SIZE_MAX;
    size_t full = DECAY_BASE + decay->earned + decay->slack;
    return max_size(minus(full, minus(drop, 2 * full)), DECAY_BASE);
}

size_t decay_allowance(const struct decay *decay)
{
    if (decay->time_limit == DECAY_NEVER)
        return PTRDIFF_MAX;
    if (decay->time_limit == 0)
        return decay->floor;
    size_t drop = decay->ceiling - decay->used;
    size_t allowance = min_size(drop + decay->slack, credit(decay, drop));
    size_t least = min_size(freed_lately(decay), LEAST_WHILE_BUSY);
    return max_size(allowance, max_size(least, decay->floor));
}
