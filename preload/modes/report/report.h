/* The MCXT_STATS report: a snapshot of the heap, written as text or JSON. */
#ifndef MCXT_REPORT_H
#define MCXT_REPORT_H

#include "learn/lifetimes.h"
#include "modes/report/kernel.h"
#include "place/settings.h"

struct report_arena {
    const char *name;        /* "common", "cohort", a rule's arena=, or NULL for a site's own */
    enum policy type;        /* aset, generation, slab or bump */
    const struct rule *rule; /* that chose it; NULL if the policy did */
    const struct site_frames *const *sites;
    size_t site_count;
    size_t live_bytes;   /* in chunks not yet freed, rounding and headers included */
    size_t held_bytes;   /* the resident pages of its blocks and large chunks */
    size_t pinned_bytes; /* the free space on those */
    size_t empty_bytes;  /* of that, in whole pages */
    size_t peak_bytes;   /* the most that its blocks came to */
};

/* What one site has live in one arena. */
struct report_site {
    const struct site_frames *frames; /* NULL if it is not known */
    size_t arena;                     /* an index */
    uint64_t samples, chunks, live_bytes, requested_bytes, pinned_bytes, gap_bytes;
};

/* What has been learned of a site, whether or not it has anything live. */
struct report_lesson {
    const struct site_frames *frames;
    enum lifetime lifetime;
    bool in_cohort;
};

struct report_served {
    uint64_t calls;
    uint64_t bytes; /* as requested */
};

struct report {
    const struct settings *settings;
    const struct report_arena *arenas;
    size_t arena_count;
    const struct report_site *sites;
    size_t site_count;
    const struct report_lesson *lessons;
    size_t lesson_count;
    bool is_complete;
    struct kernel_figures kernel;
    const bool *rule_matched;                  /* one for each of the settings' rules */
    struct report_served served[POLICY_COUNT]; /* POLICY_AUTO serves nothing itself */
    uint64_t jemalloc_frees;                   /* pointers in no context that were jemalloc's */
    uint64_t foreign_frees;                    /* those that were not jemalloc's either */
    size_t cached_bytes;                       /* empty pages kept for reuse */
    size_t metadata_bytes;
    size_t jemalloc_bytes;
    uint64_t thread_cache_bytes; /* which the arenas count as live */
    uint64_t returned_bytes, refaulted_bytes, elapsed_ms;
    uint32_t threads; /* that have a cache */
};

/* Call at start-up if there will be a report: notes which process the path belongs to. */
void report_prepare(const struct settings *settings);

/* Call in the child of a fork(), whether or not there will be a report. */
void report_after_fork(void);

/* Writes to where the settings say.  Under the same conditions as symbols_visit(). */
void report_write(const struct report *report);

#endif
