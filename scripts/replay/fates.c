#include "fates.h"

#include <stdio.h>
#include <stdlib.h>

#include "learn/lifetimes.h"
#include "modes/record/recording_format.h"

/* Each is a number of events. */
struct burst {
    size_t start, top, end;
};

struct totals {
    size_t count, bytes, at_top, survived, at_end, dead;
    double milliseconds; /* that the dead lived */
};

static size_t live_after(const struct trace *trace, size_t event, size_t live)
{
    const struct object *object = &trace->objects[trace->events[event].object];
    return object->birth == event ? live + object->size : live - object->size;
}

/*
 * The survivors of an earlier burst may have died since, for other reasons, so only the last
 * counts. There is a new one when the heap, having been under a third of its most, comes to half of
 * that. It started when the heap was lowest.
 */
static struct burst last_burst(const struct trace *trace, size_t end)
{
    size_t live = 0, most = 0, height = 0, low = 0, low_at = 0;
    for (size_t i = 0; i < end; i++)
        most = max_size(most, live = live_after(trace, i, live));
    struct burst burst = {.end = end};
    bool is_between_bursts = true;
    live = 0;
    for (size_t i = 0; i < end; i++) {
        live = live_after(trace, i, live);
        if (!is_between_bursts || live < low) {
            low = live;
            low_at = i + 1;
        }
        if (is_between_bursts && live >= most / 2) {
            height = 0;
            burst.start = low_at;
        }
        is_between_bursts = live < (is_between_bursts ? most / 2 : most / 3);
        if (live > height) {
            height = live;
            burst.top = i + 1;
        }
    }
    return burst;
}

static struct totals *add_up(const struct trace *trace, struct burst burst)
{
    struct totals *totals = must_allocate(trace->cell_count, sizeof *totals);
    for (size_t i = 0; i < trace->object_count; i++) {
        const struct object *object = &trace->objects[i];
        struct totals *total = &totals[object->cell];
        bool at_top = is_live_after(object, burst.top), at_end = is_live_after(object, burst.end);
        size_t size = max_size(object->size, 1);
        total->count++;
        total->bytes += size;
        total->at_top += at_top ? size : 0;
        total->survived += at_top && at_end ? size : 0;
        total->at_end += at_end ? size : 0;
        if (object->death < burst.end) {
            total->dead++;
            total->milliseconds +=
                trace->events[object->death].time - trace->events[object->birth].time;
        }
    }
    return totals;
}

static void count_fates(const struct trace *trace, struct burst burst, struct fate *fates)
{
    for (size_t i = 0; i < trace->object_count; i++) {
        const struct object *object = &trace->objects[i];
        struct fate *fate = &fates[object->cell];
        if (!is_live_after(object, burst.top))
            fate->passed += object->birth >= burst.start && object->birth < burst.top;
        else if (is_live_after(object, burst.end))
            fate->survived++;
        else
            fate->died++;
    }
}

/* A window is what the classifier calls a row. */
static void compare_fates(const struct trace *trace, struct burst burst, struct fate *fates)
{
    struct witness row[WINDOW_OBJECTS];
    size_t count = 0;
    for (size_t i = 0; i < trace->object_count; i++) {
        const struct object *object = &trace->objects[i];
        if (is_live_after(object, burst.top))
            row[count++] = (struct witness){object->cell, is_live_after(object, burst.end)};
        if (i + 1 == trace->object_count || object[1].window != object->window) {
            fates_compare(fates, row, count);
            count = 0;
        }
    }
}

void print_cells(const struct trace *trace, uint32_t time)
{
    struct burst burst = last_burst(trace, trace_events_until(trace, time));
    struct totals *totals = add_up(trace, burst);
    struct fate *fates = must_allocate(trace->cell_count, sizeof *fates);
    count_fates(trace, burst, fates);
    compare_fates(trace, burst, fates);
    float survival = fates_survival(fates, trace->cell_count);
    for (size_t i = 0; i < trace->cell_count; i++) {
        const struct cell *cell = &trace->cells[i];
        const struct totals *total = &totals[i];
        printf("%u %u %u %zu %zu %zu %zu %zu %.0f %d\n", cell->site, cell->min_size, cell->max_size,
               total->count, total->bytes, total->at_top, total->survived, total->at_end,
               total->milliseconds / (double)max_size(total->dead, 1),
               fate_lifetime(&fates[i], survival));
    }
    free(fates);
    free(totals);
}
