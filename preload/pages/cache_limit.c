#include "pages/cache_limit.h"

/* A limit that had to grow is trusted for this long, so that it does not see-saw. */
#define HOLD (5 * CACHE_PERIOD)

/* Faulting this much back in takes about 4% of a period. */
#define TRADE_PER_PERIOD (8 * MIB)

/* A change of phase may trade a whole cache at once; a loop goes on doing so, and is excused. */
#define TRADE_BURST (2 * CACHE_MAX)
#define TRADE_PAUSE (20 * CACHE_PERIOD)

/* Threads read the clock before they queue for the lock, so `now` may be the earlier one. */
static uint64_t since(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}

void cache_limit_note_return(struct cache_limit *limit, size_t bytes, uint64_t now)
{
    if (since(limit->returned_at, now) > CACHE_PERIOD)
        limit->returned = 0;
    limit->returned += bytes;
    limit->returned_at = now;

    /* The cache has overflowed by its own size: this is the end of a burst, not of a loop. */
    limit->streak += bytes;
    if (limit->streak > cache_limit_bytes(limit))
        limit->extra = 0;
}

void cache_limit_note_fault(struct cache_limit *limit, size_t bytes, uint64_t now)
{
    limit->streak = 0;
    if (since(limit->returned_at, now) > CACHE_PERIOD || limit->returned == 0)
        return;
    size_t regret = min_size(bytes, limit->returned);
    limit->returned -= regret;
    limit->extra = min_size(limit->extra + regret, CACHE_MAX - CACHE_MIN);
    limit->regretted_at = now;
}

bool cache_limit_may_trade(const struct cache_limit *limit, uint64_t now)
{
    return now >= limit->trading_resumes && limit->floor == 0;
}

void cache_limit_note_trade(struct cache_limit *limit, size_t bytes, uint64_t now)
{
    limit->traded += bytes;
    if (limit->traded > TRADE_BURST)
        limit->trading_resumes = now + TRADE_PAUSE;
}

/* Halves the limit for each period gone by, but not below what the program drew on. */
static void decay(struct cache_limit *limit, uint64_t periods)
{
    size_t swing = limit->high - limit->low;
    size_t halved = limit->extra >> min_size(periods, 63);
    limit->extra = max_size(halved, min_size(swing, limit->extra));
}

void cache_limit_note_level(struct cache_limit *limit, size_t cached, uint64_t now)
{
    uint64_t periods = since(limit->period_start, now) / CACHE_PERIOD;
    if (periods > 0) {
        if (since(limit->regretted_at, now) > HOLD)
            decay(limit, periods);
        limit->traded -= min_size(limit->traded, periods * TRADE_PER_PERIOD);
        limit->period_start = now;
        limit->low = limit->high = cached;
    }
    limit->low = min_size(limit->low, cached);
    limit->high = max_size(limit->high, cached);
}
