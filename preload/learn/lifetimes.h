/*
 * Sorting kinds of chunk by how they fared in a burst and the drop after it.  It is arithmetic
 * alone, so that the shim can use it on its samples, and mcxt-replay on a recording.
 */
#ifndef MCXT_LIFETIMES_H
#define MCXT_LIFETIMES_H

#include "compiler.h"

/* Live files store these numbers. */
enum lifetime {
    LIFETIME_UNKNOWN,
    LIFETIME_BRIEF,   /* most are dead before the top of the burst */
    LIFETIME_BURST,   /* they die in the drop */
    LIFETIME_ALONE,   /* a few survive it, and their neighbours in birth do not */
    LIFETIME_GROUPED, /* a few survive it, and so do their neighbours */
    LIFETIME_LASTING, /* a third or more survive it */
    LIFETIME_COUNT
};

struct neighbours {
    uint32_t count, surviving;
};

/* The chunks of one kind.  The caller counts the first three, and then compares. */
struct fate {
    uint32_t passed;   /* died before the top */
    uint32_t died;     /* in the drop */
    uint32_t survived; /* the drop */

    struct neighbours before, after; /* its survivors */
    uint32_t accompanied;            /* its dead that had a neighbour */
    uint32_t left_behind;            /* its dead whose neighbours all survived */
};

/* A chunk that was live at the top. */
struct witness {
    uint32_t kind;
    bool survived;
};

/* Takes chunks that one thread allocated in a row. */
void fates_compare(struct fate *fates, const struct witness *row, size_t count);

/* The share of survivors among the kinds that have a few. */
float fates_survival(const struct fate *fates, size_t count);

enum lifetime fate_lifetime(const struct fate *fate, float survival);

#endif
