/* The two forms of a report.  docs/formats.md describes both. */
#ifndef MCXT_FORMATS_H
#define MCXT_FORMATS_H

#include "base/text.h"
#include "modes/report/report.h"

void report_as_text(struct text_writer *out, const struct report *report, int pid);
void report_as_json(struct text_writer *out, const struct report *report, int pid);

struct report_totals {
    size_t live_bytes;
    size_t held_bytes;
};

static inline struct report_totals report_totals(const struct report *report)
{
    struct report_totals totals = {0};
    for (size_t i = 0; i < report->arena_count; i++) {
        totals.live_bytes += report->arenas[i].live_bytes;
        totals.held_bytes += report->arenas[i].held_bytes;
    }
    return totals;
}

#endif
