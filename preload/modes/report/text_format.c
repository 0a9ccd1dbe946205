/* The report for people.  Unlike the JSON, its layout may change. */
#include "modes/report/formats.h"

#include "site/symbols.h"

#include <inttypes.h>

/* As in stats/advice.py, which gives the reasons. */
#define MANY_REFAULTS_PER_SECOND (20 * MIB)
#define LEAST_REFAULTED (256 * MIB)

struct amount {
    char text[sizeof "1023.9 KiB"];
};

static struct amount amount_of(uint64_t bytes)
{
    struct amount amount;
    if (bytes < KIB) {
        text_format(amount.text, sizeof amount.text, "%" PRIu64 " B", bytes);
        return amount;
    }
    const char *unit = "KMGTPE";
    for (; bytes >= MIB; unit++)
        bytes /= KIB;
    uint64_t tenths = (bytes * 10 + KIB / 2) / KIB;
    text_format(amount.text, sizeof amount.text, "%" PRIu64 ".%" PRIu64 " %ciB", tenths / 10,
                tenths % 10, *unit);
    return amount;
}

static void print_advice(struct text_writer *out, const struct report *report)
{
    uint64_t decay = report->settings->decay;
    uint64_t rate = report->refaulted_bytes / max_size(report->elapsed_ms, 1) * 1000;
    if (report->refaulted_bytes >= LEAST_REFAULTED && rate >= MANY_REFAULTS_PER_SECOND &&
        decay != DECAY_NEVER)
        text_print(out, "  that is %s a second: %s would keep them from one burst to the next\n",
                   amount_of(rate).text,
                   decay == DECAY_ADAPTS ? "MCXT_DECAY=10s" : "a longer MCXT_DECAY");
}

static void print_summary(struct text_writer *out, const struct report *report, int pid)
{
    const struct settings *settings = report->settings;
    struct report_totals totals = report_totals(report);
    text_print(out, "mcxt report: %s, pid %d, policy %s%s\n", settings->program, pid,
               policy_name(settings->policy), settings->check ? ", checking on" : "");
    text_print(out, "heap: %s live, %s held, %s cached, %s metadata\n",
               amount_of(totals.live_bytes).text, amount_of(totals.held_bytes).text,
               amount_of(report->cached_bytes).text, amount_of(report->metadata_bytes).text);
    text_print(out, "threads with a cache: %" PRIu32 ", holding %s of what is live\n",
               report->threads, amount_of(report->thread_cache_bytes).text);
    text_print(out, "pages: %s returned to the kernel, %s faulted in again\n",
               amount_of(report->returned_bytes).text, amount_of(report->refaulted_bytes).text);
    print_advice(out, report);
    text_print(out, "frees outside the arenas: %" PRIu64 " jemalloc, %" PRIu64 " foreign\n",
               report->jemalloc_frees, report->foreign_frees);

    text_print(out, "\n%-10s %14s %12s\n", "served by", "calls", "requested");
    for (enum policy policy = POLICY_ASET; policy < POLICY_COUNT; policy++)
        text_print(out, "%-10s %14" PRIu64 " %12s\n", policy_name(policy),
                   report->served[policy].calls, amount_of(report->served[policy].bytes).text);
}

static bool print_function(const char *name, void *out)
{
    text_print(out, "%s  ", name);
    return true;
}

static void print_site(struct text_writer *out, const struct site_frames *site)
{
    text_print(out, "  site=%016" PRIx64 "\n", site->id);
    for (unsigned i = 0; i < site->depth; i++) {
        const struct site_frame *frame = &site->frames[i];
        text_print(out, "    ");
        if (frame->module != NULL)
            symbols_visit(frame->module, frame->offset - 1, print_function, out);
        text_print(out, "%s+0x%" PRIxPTR "\n", frame->module != NULL ? frame->module->name : "?",
                   frame->offset);
    }
}

static void print_rule(struct text_writer *out, const struct rule *rule)
{
    text_print(out, "%s:%u: %s", rule->origin, rule->line, rule->text);
}

static void print_arena(struct text_writer *out, const struct report_arena *arena)
{
    text_print(out, "\narena %s (%s): %s live, %s held, %s peak\n",
               arena->name != NULL ? arena->name : "of one site", policy_name(arena->type),
               amount_of(arena->live_bytes).text, amount_of(arena->held_bytes).text,
               amount_of(arena->peak_bytes).text);
    if (arena->rule != NULL) {
        text_print(out, "  rule ");
        print_rule(out, arena->rule);
        text_print(out, "\n");
    }
    for (size_t i = 0; i < arena->site_count; i++)
        print_site(out, arena->sites[i]);
}

static bool comes_before(const struct report_arena *a, const struct report_arena *b)
{
    if (a->held_bytes != b->held_bytes)
        return a->held_bytes > b->held_bytes;
    return a->peak_bytes != b->peak_bytes ? a->peak_bytes > b->peak_bytes : a < b;
}

/* Searching afresh each time needs no memory, and arenas are few. */
static const struct report_arena *next_largest(const struct report *report,
                                               const struct report_arena *previous)
{
    const struct report_arena *next = NULL;
    for (size_t i = 0; i < report->arena_count; i++) {
        const struct report_arena *arena = &report->arenas[i];
        if ((previous == NULL || comes_before(previous, arena)) &&
            (next == NULL || comes_before(arena, next)))
            next = arena;
    }
    return next;
}

static void print_lessons_like(struct text_writer *out, const struct report *report,
                               enum lifetime lifetime, bool in_cohort)
{
    static const char *const words[LIFETIME_COUNT] = {
        [LIFETIME_UNKNOWN] = "",
        [LIFETIME_BRIEF] = "dies soon",
        [LIFETIME_BURST] = "dies with the burst",
        [LIFETIME_ALONE] = "a few survive one by one",
        [LIFETIME_GROUPED] = "a few survive in groups",
        [LIFETIME_LASTING] = "lasts",
    };
    bool is_first = true;
    for (size_t i = 0; i < report->lesson_count; i++) {
        const struct report_lesson *learned = &report->lessons[i];
        if (learned->lifetime != lifetime || learned->in_cohort != in_cohort)
            continue;
        if (is_first)
            text_print(out, "\nlearned: %s%s%s\n", words[lifetime],
                       lifetime != LIFETIME_UNKNOWN && in_cohort ? "; " : "",
                       in_cohort ? "now side by side in the cohort" : "");
        is_first = false;
        print_site(out, learned->frames);
    }
}

static void print_unmatched_rules(struct text_writer *out, const struct report *report)
{
    bool is_first = true;
    for (size_t i = 0; i < report->settings->rule_count; i++) {
        const struct rule *rule = &report->settings->rules[i];
        if (report->rule_matched[i])
            continue;
        if (is_first)
            text_print(out, "\n");
        is_first = false;
        text_print(out, "never matched: ");
        print_rule(out, rule);
        text_print(out, "%s\n", rule->in_program ? "" : "  (for another program)");
    }
}

void report_as_text(struct text_writer *out, const struct report *report, int pid)
{
    out->escape = TEXT_TERMINAL;
    print_summary(out, report, pid);
    for (const struct report_arena *arena = next_largest(report, NULL); arena != NULL;
         arena = next_largest(report, arena))
        print_arena(out, arena);
    for (enum lifetime lifetime = LIFETIME_UNKNOWN; lifetime < LIFETIME_COUNT; lifetime++) {
        print_lessons_like(out, report, lifetime, true);
        print_lessons_like(out, report, lifetime, false);
    }
    print_unmatched_rules(out, report);
}
