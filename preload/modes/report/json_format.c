/*
 * A stored format.  Add members freely, but never remove one or change its type or meaning:
 * that alone would call for a new version, and every reader would have to learn it.
 */
#include "modes/report/formats.h"

#include "site/symbols.h"

#include <inttypes.h>

#define FORMAT_NAME "mcxt-stats"
#define FORMAT_VERSION 1

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void print_string_or_null(struct text_writer *out, const char *key, const char *string)
{
    if (string == NULL || *string == '\0')
        text_print(out, "\"%s\": null", key);
    else
        text_print(out, "\"%s\": \"%s\"", key, string);
}

static void start_item(struct text_writer *out, size_t index, int indent)
{
    if (index > 0)
        text_print(out, ",");
    text_print(out, "\n%*s", indent, "");
}

static bool print_function(const char *name, void *out)
{
    print_string_or_null(out, "function", name);
    return true;
}

static void print_frame(struct text_writer *out, const struct site_frame *frame)
{
    static const struct module unknown;
    const struct module *module = frame->module != NULL ? frame->module : &unknown;

    text_print(out, "{");
    if (module == &unknown || !symbols_visit(module, frame->offset - 1, print_function, out))
        print_function(NULL, out);
    text_print(out, ", ");
    print_string_or_null(out, "module", module->name);
    text_print(out, ", \"offset\": %" PRIuPTR ", ", frame->offset);
    print_string_or_null(out, "path", module->path);
    text_print(out, ", ");
    print_string_or_null(out, "build_id", module->build_id);
    text_print(out, "}");
}

/* Members only, with no braces. */
static void print_site(struct text_writer *out, const struct site_frames *site)
{
    if (site != NULL)
        text_print(out, "\"id\": \"%016" PRIx64 "\", \"frames\": [", site->id);
    else
        text_print(out, "\"id\": null, \"frames\": [");
    for (unsigned i = 0; site != NULL && i < site->depth; i++) {
        start_item(out, i, 8);
        print_frame(out, &site->frames[i]);
    }
    text_print(out, "]");
}

static void print_holdings(struct text_writer *out, const struct report_site *site)
{
    text_print(out, "{\"arena\": %zu, \"samples\": %" PRIu64 ", \"chunks\": %" PRIu64 ", ",
               site->arena, site->samples, site->chunks);
    text_print(out, "\"live_bytes\": %" PRIu64 ", \"requested_bytes\": %" PRIu64 ", ",
               site->live_bytes, site->requested_bytes);
    text_print(out, "\"pinned_bytes\": %" PRIu64 ", \"gap_bytes\": %" PRIu64 ", ",
               site->pinned_bytes, site->gap_bytes);
    print_site(out, site->frames);
    text_print(out, "}");
}

static void print_lesson(struct text_writer *out, const struct report_lesson *learned)
{
    static const char *const names[LIFETIME_COUNT] = {
        [LIFETIME_BRIEF] = "brief",     [LIFETIME_BURST] = "burst",     [LIFETIME_ALONE] = "alone",
        [LIFETIME_GROUPED] = "grouped", [LIFETIME_LASTING] = "lasting",
    };
    text_print(out, "{");
    print_string_or_null(out, "lifetime", names[learned->lifetime]);
    text_print(out, ", \"in_cohort\": %s, ", boolean(learned->in_cohort));
    print_site(out, learned->frames);
    text_print(out, "}");
}

static void print_kernel(struct text_writer *out, struct kernel_figures kernel)
{
    if (kernel.rss_bytes == 0)
        text_print(out, "  \"kernel\": null,\n");
    else
        text_print(out,
                   "  \"kernel\": {\"rss_bytes\": %zu, \"anonymous_bytes\": %zu, "
                   "\"file_bytes\": %zu},\n",
                   kernel.rss_bytes, kernel.anonymous_bytes,
                   kernel.rss_bytes - kernel.anonymous_bytes);
}

static void print_arena(struct text_writer *out, const struct report_arena *arena,
                        const struct rule *rules)
{
    text_print(out, "{");
    print_string_or_null(out, "name", arena->name);
    text_print(out, ", \"type\": \"%s\", ", policy_name(arena->type));
    if (arena->rule != NULL)
        text_print(out, "\"rule\": %zu, ", (size_t)(arena->rule - rules));
    else
        text_print(out, "\"rule\": null, ");
    text_print(out, "\"live_bytes\": %zu, \"held_bytes\": %zu, \"pinned_bytes\": %zu, ",
               arena->live_bytes, arena->held_bytes, arena->pinned_bytes);
    text_print(out, "\"gap_bytes\": %zu, \"empty_bytes\": %zu, ",
               arena->pinned_bytes - arena->empty_bytes, arena->empty_bytes);
    text_print(out, "\"peak_bytes\": %zu, \"sites\": [", arena->peak_bytes);
    for (size_t i = 0; i < arena->site_count; i++) {
        start_item(out, i, 6);
        text_print(out, "{");
        print_site(out, arena->sites[i]);
        text_print(out, "}");
    }
    text_print(out, "]}");
}

static void print_rule(struct text_writer *out, const struct rule *rule, bool matched)
{
    text_print(out, "{\"text\": \"%s\", \"origin\": \"%s\", \"line\": %u, \"policy\": \"%s\", ",
               rule->text, rule->origin, rule->line, policy_name(rule->policy));
    text_print(out, "\"in_program\": %s, \"matched\": %s}", boolean(rule->in_program),
               boolean(matched));
}

static void print_counters(struct text_writer *out, const struct report *report)
{
    struct report_totals totals = report_totals(report);
    text_print(out,
               "  \"heap\": {\"live_bytes\": %zu, \"held_bytes\": %zu, \"cached_bytes\": %zu, "
               "\"metadata_bytes\": %zu, \"jemalloc_bytes\": %zu, ",
               totals.live_bytes, totals.held_bytes, report->cached_bytes, report->metadata_bytes,
               report->jemalloc_bytes);
    text_print(out, "\"thread_cache_bytes\": %" PRIu64 "},\n", report->thread_cache_bytes);
    text_print(out,
               "  \"pages\": {\"returned_bytes\": %" PRIu64 ", \"refaulted_bytes\": %" PRIu64
               ", \"elapsed_ms\": %" PRIu64 "},\n",
               report->returned_bytes, report->refaulted_bytes, report->elapsed_ms);
    text_print(out, "  \"threads\": %" PRIu32 ",\n", report->threads);
    text_print(out, "  \"served\": {");
    for (enum policy policy = POLICY_ASET; policy < POLICY_COUNT; policy++) {
        start_item(out, policy - POLICY_ASET, 4);
        text_print(out, "\"%s\": {\"calls\": %" PRIu64 ", \"bytes\": %" PRIu64 "}",
                   policy_name(policy), report->served[policy].calls, report->served[policy].bytes);
    }
    text_print(out, "},\n  \"frees\": {\"jemalloc\": %" PRIu64 ", \"foreign\": %" PRIu64 "},\n",
               report->jemalloc_frees, report->foreign_frees);
}

static void print_page_settings(struct text_writer *out, const struct settings *settings)
{
    if (settings->decay == DECAY_ADAPTS)
        text_print(out, "  \"decay\": null,\n");
    else if (settings->decay == DECAY_NEVER)
        text_print(out, "  \"decay\": \"never\",\n");
    else
        text_print(out, "  \"decay\": \"%" PRIu64 "ms\",\n", settings->decay);
    text_print(out, "  \"background\": %s,\n", boolean(settings->background));
}

void report_as_json(struct text_writer *out, const struct report *report, int pid)
{
    const struct settings *settings = report->settings;
    out->escape = TEXT_JSON;
    text_print(out, "{\n  \"format\": \"%s\",\n  \"version\": %d,\n", FORMAT_NAME, FORMAT_VERSION);
    text_print(out, "  \"pid\": %d,\n  \"program\": \"%s\",\n", pid, settings->program);
    text_print(out, "  \"policy\": \"%s\",\n  \"check\": %s,\n", policy_name(settings->policy),
               boolean(settings->check));
    print_page_settings(out, settings);
    text_print(out, "  \"moment\": \"exit\",\n  \"is_complete\": %s,\n",
               boolean(report->is_complete));
    print_kernel(out, report->kernel);
    print_counters(out, report);

    text_print(out, "  \"rules\": [");
    for (size_t i = 0; i < settings->rule_count; i++) {
        start_item(out, i, 4);
        print_rule(out, &settings->rules[i], report->rule_matched[i]);
    }
    text_print(out, "],\n  \"arenas\": [");
    for (size_t i = 0; i < report->arena_count; i++) {
        start_item(out, i, 4);
        print_arena(out, &report->arenas[i], settings->rules);
    }
    text_print(out, "],\n  \"sites\": [");
    for (size_t i = 0; i < report->site_count; i++) {
        start_item(out, i, 4);
        print_holdings(out, &report->sites[i]);
    }
    text_print(out, "],\n  \"learned\": [");
    for (size_t i = 0; i < report->lesson_count; i++) {
        start_item(out, i, 4);
        print_lesson(out, &report->lessons[i]);
    }
    text_print(out, "]\n}\n");
}
