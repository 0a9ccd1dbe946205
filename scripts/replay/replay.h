/* Running a trace through the shim's own contexts, and counting the pages that it pins. */
#ifndef MCXT_REPLAY_H
#define MCXT_REPLAY_H

#include "place/rules.h"
#include "trace.h"

struct plan {
    const uint32_t *arena_of_cell;
    const uint32_t *policy_of_arena; /* an enum policy: a context type, or auto */
};

/* In the trace's own bytes: the pages that hold part of a live object, and their bookkeeping. */
struct outcome {
    size_t peak, mean, settled;
    uint32_t worst_time; /* when the most was pinned beyond what was live */
};

/* `settled` is taken at that time, and the mean up to it. */
struct outcome replay(const struct trace *trace, struct plan plan, uint32_t settled_time);

#endif
