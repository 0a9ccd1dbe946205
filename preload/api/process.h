/* The shim's start and end in a process. */
#ifndef MCXT_PROCESS_H
#define MCXT_PROCESS_H

#include <stdatomic.h>

#include "heap/size_class.h"
#include "place/settings.h"

/* What a call has to do besides being served.  With none of these, the inline paths are on. */
enum mode {
    MODE_UNSTARTED = 1 << 0, /* the first malloc can come before any constructor */
    MODE_CHECK = 1 << 1,
    MODE_PERTURB = 1 << 2,
    MODE_WATCH = 1 << 3, /* there is a ledger */
    MODE_BACKGROUND = 1 << 4,
    MODE_SURVEY = 1 << 5 /* of one thread, and for a few calls: the learner is sampling */
};

/* Once it has started, only mallopt(M_PERTURB) changes this. */
struct process {
    _Atomic unsigned modes;
    _Atomic uint8_t perturb_byte;
    bool has_rules;                       /* that apply to this program */
    bool ruled_groups[1 + SMALL_CLASSES]; /* see placement_start() */
    uint8_t size_step;                    /* see placement_size_step() */
    struct settings settings;
};

extern MCXT_HIDDEN struct process process;

/* Does nothing if that has been done.  False if the gate refuses. */
MCXT_COLD bool process_start(void);

MCXT_FAST unsigned process_modes(void)
{
    return atomic_load_explicit(&process.modes, memory_order_acquire);
}

MCXT_FAST int process_perturb_byte(void)
{
    return atomic_load_explicit(&process.perturb_byte, memory_order_relaxed);
}

/* 0 turns it off. */
void process_set_perturb_byte(uint8_t byte);

#endif
