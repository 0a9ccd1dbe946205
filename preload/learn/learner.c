/* Bursts and drops are told from the bytes that are live in blocks. */
#include "learn/learner.h"

#include "base/os.h"

/* A smaller heap has too little to gain. */
#define LEAST_TOP (8 * MIB)
#define SURVEY_START (LEAST_TOP / 2)

/* A smaller rise after a fall is only the heap turning over. */
#define LEAST_RISE ((ptrdiff_t)(256 * KIB))
#define LEAST_RISE_DIVISOR 32

/* A rise by this part of the drop is the next burst. */
#define RISE_DIVISOR 8

/* A drop that goes on by this part is judged again. */
#define FALL_DIVISOR 8

/* Nothing is gained from a drop that is over sooner than this. */
#define LEAST_LULL_MS 100

/* After this, a deep drop is taken to be complete, and the survey's memory goes back. */
#define LONG_LULL_MS 1000
#define DEEP_DROP_DIVISOR 4

/*
 * A row takes at most this many calls, however brief their chunks are.  Once there is a cohort, a
 * burst's calls walk anyway, and longer rows find the members that are born among many brief ones.
 */
#define CALLS_PER_ROW 48
#define CALLS_PER_ROW_WITH_COHORT 512

/* The survey adds no site once the table of frames has this size, which takes some thousands. */
#define MOST_TREE_BYTES (256 * KIB)

/* A sample on a page whose other chunks come and go would slow their frees for ever. */
#define FALSE_ALARMS_PER_SPARED_PAGE 1024

THREAD_LOCAL struct learner_thread learner_thread;

static bool is_started;

/* Threads may lose each other's changes to all but `live`, which errs by a step. */
static struct {
    _Alignas(CACHE_LINE) _Atomic ptrdiff_t live;
    _Atomic ptrdiff_t high; /* to pass this is to grow; it follows a fall at a distance */
    _Atomic ptrdiff_t top;  /* of this burst */
    _Atomic ptrdiff_t low;  /* since the top */
} level;

/*
 * Guards the rest, and the lesson.  Its holder makes system calls, so it is only ever tried: a hook
 * on one of those may be waiting for the very thread that wants it.
 */
static struct lock learner_lock;

static struct drop {
    uint64_t began_at, fell_at; /* as ticks have seen it; 0 at first */
    ptrdiff_t low;              /* at `fell_at` */
    bool has_lull, is_judged;
} drop;

static ptrdiff_t unsurveyed_below = SURVEY_START;

void learner_start(void)
{
    is_started = true;
}

static bool is_drop(ptrdiff_t top, ptrdiff_t low)
{
    return top >= (ptrdiff_t)LEAST_TOP && low < top / 2;
}

/* Rounds that follow each other with no lull are not surveyed, unless they set a record. */
static void start_burst(ptrdiff_t live)
{
    unsurveyed_below = drop.has_lull ? 0 : level.top;
    survey_clear();
    lesson_start_burst();
    level.top = level.low = live;
    drop = (struct drop){0};
}

/* Whether it is the start of a burst, or a new top. */
static bool is_news(ptrdiff_t live)
{
    ptrdiff_t top = level.top, low = level.low;
    return live > (is_drop(top, low) ? low + (top - low) / RISE_DIVISOR : top);
}

static void note_growth(ptrdiff_t live)
{
    ptrdiff_t top = level.top;
    if (is_drop(top, level.low)) {
        start_burst(live);
        return;
    }
    level.top = level.low = live;
    uint32_t row = live > unsurveyed_below ? survey_grow((size_t)(live - top)) : 0;
    if (row) {
        learner_thread.row = row;
        learner_thread.calls_left = lesson_bands ? CALLS_PER_ROW_WITH_COHORT : CALLS_PER_ROW;
    }
}

static void note_fall(ptrdiff_t live)
{
    ptrdiff_t margin = live / LEAST_RISE_DIVISOR;
    ptrdiff_t high = live + (margin > LEAST_RISE ? margin : LEAST_RISE);
    if (high < level.high)
        atomic_store_explicit(&level.high, high, memory_order_relaxed);
    if (live < level.low)
        atomic_store_explicit(&level.low, live, memory_order_relaxed);
}

bool learner_report(void)
{
    ptrdiff_t change = learner_thread.unreported;
    learner_thread.unreported = 0;
    if (!is_started || change == 0)
        return false;
    ptrdiff_t live = atomic_fetch_add_explicit(&level.live, change, memory_order_relaxed) + change;
    if (change < 0)
        note_fall(live);
    if (change < 0 || live <= level.high)
        return false;
    atomic_store_explicit(&level.high, live, memory_order_relaxed);
    if (is_news(live) && lock_try(&learner_lock)) {
        if (is_news(live))
            note_growth(live);
        lock_release(&learner_lock);
    }
    return true;
}

/* A drop may be the last thing that the program does for hours, so it is judged as it goes. */
static void watch_drop(uint64_t now)
{
    ptrdiff_t top = level.top, low = level.low;
    if (!drop.began_at || low < drop.low - drop.low / FALL_DIVISOR)
        drop = (struct drop){drop.began_at ? drop.began_at : now, now, low, drop.has_lull, false};
    if (now - drop.began_at < LEAST_LULL_MS)
        return;
    if (!drop.is_judged && !survey_is_empty())
        lesson_draw((size_t)top);
    drop.has_lull = drop.is_judged = true;
    if (now - drop.fell_at >= LONG_LULL_MS && low < top / DEEP_DROP_DIVISOR)
        survey_clear();
}

void learner_tick(uint64_t now)
{
    if (!is_drop(level.top, level.low) || !lock_try(&learner_lock))
        return;
    if (is_drop(level.top, level.low))
        watch_drop(now);
    lock_release(&learner_lock);
}

/* Generated code has too many addresses to be worth their nodes. */
static struct site_slot *add_if_in_module(struct site_slot *parent, uintptr_t pc, void *unused)
{
    struct site_spare spare;
    (void)unused;
    struct site_slot *slot = module_at(pc - 1) ? site_add(parent, pc, &spare) : NULL;
    return slot == &spare.slot ? NULL : slot;
}

/* A group has rare members too, which are not sampled often enough for auto to know their sites. */
static struct site_node *find_site(struct frame frame)
{
    struct site_node *site = site_lookup(frame);
    if (site || !gate_enter_within(0))
        return site;
    if (lock_try(&site_lock)) {
        if (site_tree_bytes() < MOST_TREE_BYTES)
            site = site_walk(frame, add_if_in_module, NULL);
        lock_release(&site_lock);
    }
    gate_leave();
    return site;
}

void learner_note_birth(void *chunk, size_t usable, struct frame frame)
{
    learner_thread.calls_left--;
    struct site_node *site = chunk && has_band(usable) ? find_site(frame) : NULL;
    if (!site)
        return;
    struct kind kind = {site, (uint8_t)size_band(usable), .size = (uint16_t)usable};
    kind.was_in_cohort = lesson_has(site, usable);
    if (!gate_enter_within(0))
        return;
    lock_acquire(&survey_lock);
    if (!survey_add(learner_thread.row, chunk, kind))
        learner_thread.calls_left = 0;
    lock_release(&survey_lock);
    gate_leave();
}

/* If the gate refuses, the sample passes for a survivor. */
void learner_note_free(const void *chunk)
{
    bool is_sample = survey_has(chunk);
    if ((!is_sample && ++learner_thread.false_alarms % FALSE_ALARMS_PER_SPARED_PAGE != 0) ||
        !gate_enter())
        return;
    lock_acquire(&survey_lock);
    (is_sample ? survey_note_death : survey_spare_page)(chunk);
    lock_release(&survey_lock);
    gate_leave();
}
