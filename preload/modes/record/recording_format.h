/*
 * What MCXT_RECORD leaves for `mcxt tune`: a header, then windows.  Only the same release reads it.
 *
 * A window is a run of consecutive allocations by one thread, because what a placement pins
 * depends on who is born next to whom.  The windows are an even sample of all that there were.
 * Sites are numbered as in the process's ledger, which lies beside the recording.
 */
#ifndef MCXT_RECORDING_FORMAT_H
#define MCXT_RECORDING_FORMAT_H

#include <stdint.h>

#define RECORDING_MAGIC "mcxtrec1"
#define WINDOW_OBJECTS 2048

/* Recording costs in proportion to this, and a replay takes fewer: see MOST_OBJECTS. */
#define RECORDING_WINDOWS 256

/* Ticks count the recorded births and deaths, from 1.  Times are milliseconds from the start. */
struct recorded_object {
    uint32_t site;
    uint32_t size;
    uint32_t birth_tick, birth_time;
    uint32_t death_tick, death_time; /* 0 while it lives */
};

struct recorded_window {
    uint32_t thread;
    uint32_t count; /* raised after each object is whole */
    struct recorded_object objects[WINDOW_OBJECTS];
};

struct recording {
    char magic[8];
    uint64_t start;        /* in milliseconds of CLOCK_MONOTONIC */
    uint64_t windows_seen; /* recorded or not */
    uint64_t window_count;
    struct recorded_window windows[];
};

#endif
