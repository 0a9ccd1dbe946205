#include "modes/report/snapshot.h"

#include <errno.h>

#include "base/message.h"
#include "heap/heap.h"
#include "heap/residency.h"
#include "heap/walk.h"
#include "modes/report/report.h"
#include "modes/report/tally.h"
#include "pages/meta.h"
#include "pages/page_heap.h"
#include "place/placement.h"
#include "site/site_numbers.h"

static void add_to_totals(const struct span *span, void *argument)
{
    struct block_totals *totals = argument;
    totals->live_bytes += span_block(span)->live;
    totals->resident_bytes += residency_bytes(span);
    totals->block_bytes += span->size;
    totals->roomy_count += span_block(span)->live < span->size;
}

struct block_totals snapshot_blocks(void)
{
    struct block_totals totals = {0};
    walk_blocks(add_to_totals, &totals);
    return totals;
}

static void add_counters(struct report *report)
{
    const struct ledger_counters *counters = NULL;
    while ((counters = ledger_next(counters, LEDGER_COUNTERS, sizeof *counters))) {
        for (int policy = 0; policy < POLICY_COUNT; policy++) {
            report->served[policy].calls += SHARED_LOAD(counters->served[policy].calls);
            report->served[policy].bytes += SHARED_LOAD(counters->served[policy].bytes);
        }
        report->jemalloc_frees += SHARED_LOAD(counters->jemalloc_frees);
        report->foreign_frees += SHARED_LOAD(counters->foreign_frees);
        report->thread_cache_bytes += SHARED_LOAD(counters->thread_cache_bytes);
    }
    /* Other threads may be running, and one's count can be read without another's to match. */
    if (report->thread_cache_bytes > PTRDIFF_MAX)
        report->thread_cache_bytes = 0;
    counters_note_time();
    report->refaulted_bytes = SHARED_LOAD(ledger->refaulted_bytes);
    report->returned_bytes = SHARED_LOAD(ledger->returned_bytes);
    report->elapsed_ms = SHARED_LOAD(ledger->elapsed_ms);
    report->threads = SHARED_LOAD(ledger->threads);
}

struct arena_totals {
    struct {
        size_t live, resident, pinned, empty;
        size_t row; /* its index in the report plus 1, or 0 */
    } types[TYPE_COUNT];
    size_t absent_large;
};

/* The arrays behind a report, in one mapping. */
struct tables {
    const struct settings *settings;
    struct tally tally;
    const struct arena *newest;
    size_t arena_count;
    size_t member_room, member_count, lesson_room, frames_count, bytes;
    struct arena_totals *totals;
    struct report_arena *arenas;
    struct report_site *sites;
    struct report_lesson *lessons;
    struct site_frames *frames;
    const struct site_frames **members;
    bool *matched;
};

static bool says_anything(struct site_lesson learned)
{
    return learned.lifetime != LIFETIME_UNKNOWN || learned.in_cohort;
}

static bool map_tables(struct tables *tables)
{
    lock_acquire(&site_lock);
    tables->newest = arena_newest();
    size_t arenas = tables->arena_count = tables->newest->number + 1, sites = tables->tally.room;
    for (const struct arena *arena = tables->newest; arena; arena = arena->next)
        for (const struct arena_site *site = arena->sites; site; site = site->next)
            tables->member_room++;
    for (uint32_t number = 1; site_of_number(number); number++)
        tables->lesson_room += says_anything(site_lesson(site_of_number(number)));
    lock_release(&site_lock);

    size_t frames = tables->member_room + tables->lesson_room + sites;
    size_t members = tables->member_room + tables->lesson_room;
    tables->bytes = arenas * (sizeof *tables->totals + TYPE_COUNT * sizeof *tables->arenas) +
                    sites * sizeof *tables->sites + frames * sizeof *tables->frames +
                    tables->lesson_room * sizeof *tables->lessons + members * sizeof(void *) +
                    tables->settings->rule_count;
    tables->totals = os_map(tables->bytes);
    if (!tables->totals)
        return false;
    tables->arenas = (struct report_arena *)(tables->totals + arenas);
    tables->sites = (struct report_site *)(tables->arenas + arenas * TYPE_COUNT);
    tables->lessons = (struct report_lesson *)(tables->sites + sites);
    tables->frames = (struct site_frames *)(tables->lessons + tables->lesson_room);
    tables->members = (const struct site_frames **)(tables->frames + frames);
    tables->matched = (bool *)(tables->members + members);
    return true;
}

/* Another thread may have made an arena since the tables were mapped. */
static struct arena_totals *totals_of(const struct tables *tables, uint32_t arena)
{
    return arena < tables->arena_count ? &tables->totals[arena] : NULL;
}

static void add_block(const struct span *span, void *argument)
{
    struct tables *tables = argument;
    const struct shard *shard = span_shard(span);
    struct arena_totals *totals = totals_of(tables, shard->arena->number);
    if (!totals)
        return;
    size_t column = shard->type - POLICY_ASET;
    struct block_usage usage = tally_block(&tables->tally, span, shard->arena->number, shard->type);
    totals->types[column].live += usage.live;
    totals->types[column].resident += usage.resident;
    totals->types[column].pinned += usage.unused;
    totals->types[column].empty += usage.empty;
}

static void add_absent_large(void *tables, uint32_t arena, size_t bytes)
{
    struct arena_totals *totals = totals_of(tables, arena);
    if (totals)
        totals->absent_large += bytes;
}

static const struct site_frames *describe(struct tables *tables, const struct site_node *node)
{
    struct site_frames *frames = &tables->frames[tables->frames_count++];
    site_describe(node, frames);
    return frames;
}

static void add_lessons(struct report *report, struct tables *tables)
{
    for (uint32_t number = 1; site_of_number(number) && report->lesson_count < tables->lesson_room;
         number++) {
        const struct site_node *node = site_of_number(number);
        struct site_lesson learned = site_lesson(node);
        if (says_anything(learned))
            tables->lessons[report->lesson_count++] =
                (struct report_lesson){describe(tables, node), learned.lifetime, learned.in_cohort};
    }
}

/* The cohort keeps no list, since its sites come and go. */
static void add_members(const struct report *report, struct tables *tables,
                        const struct arena *arena)
{
    for (size_t i = 0; arena == cohort_arena && i < report->lesson_count; i++) {
        if (report->lessons[i].in_cohort) {
            tables->members[tables->member_count++] = report->lessons[i].frames;
            tables->member_room++; /* which was mapped along with the lesson */
        }
    }
    for (const struct arena_site *site = arena->sites;
         site && tables->member_count < tables->member_room; site = site->next)
        tables->members[tables->member_count++] = describe(tables, site->node);
}

/* An `auto` arena has a row for each type that it has used. */
static void add_arena(struct report *report, struct tables *tables, const struct arena *arena)
{
    size_t first_member = tables->member_count;
    add_members(report, tables, arena);

    struct arena_totals *totals = &tables->totals[arena->number];
    for (enum policy type = POLICY_ASET; type <= POLICY_BUMP; type++) {
        size_t column = type - POLICY_ASET, peak = arena->usage[column].peak;
        size_t large = type == policy_type(arena->policy, CLASS_MIXED) ? arena->large_bytes : 0;
        if (peak == 0)
            continue;
        tables->arenas[report->arena_count++] = (struct report_arena){
            .name = arena->name,
            .type = type,
            .rule = arena->rule ? &tables->settings->rules[arena->rule - 1] : NULL,
            .sites = tables->members + first_member,
            .site_count = tables->member_count - first_member,
            .live_bytes = totals->types[column].live + large,
            .held_bytes =
                totals->types[column].resident + large - min_size(large, totals->absent_large),
            .pinned_bytes = totals->types[column].pinned,
            .empty_bytes = totals->types[column].empty,
            .peak_bytes = peak,
        };
        totals->types[column].row = report->arena_count;
    }
}

static void add_site(struct report *report, struct tables *tables, const struct tally_row *row)
{
    const struct arena_totals *totals = totals_of(tables, row->arena);
    size_t column = (size_t)row->type - POLICY_ASET;
    if (!totals || column >= TYPE_COUNT || totals->types[column].row == 0)
        return;
    const struct site_node *node = site_of_number(row->site);
    tables->sites[report->site_count++] = (struct report_site){
        .frames = node ? describe(tables, node) : NULL,
        .arena = totals->types[column].row - 1,
        .samples = row->samples,
        .chunks = (row->chunks + TALLY_CHUNK / 2) / TALLY_CHUNK,
        .live_bytes = row->live_bytes,
        .requested_bytes = row->requested_bytes,
        .pinned_bytes = row->pinned_bytes,
        .gap_bytes = row->gap_bytes,
    };
}

static void fill_and_write(struct tables *tables, struct kernel_figures kernel)
{
    walk_blocks(add_block, tables);
    struct report report = {
        .settings = tables->settings,
        .arenas = tables->arenas,
        .sites = tables->sites,
        .lessons = tables->lessons,
        .kernel = kernel,
        .rule_matched = tables->matched,
        .cached_bytes = pages_usage().cached_bytes,
        .metadata_bytes = meta_bytes() + site_tree_bytes() + ledger_private_bytes(),
        .jemalloc_bytes = tally_the_rest(&tables->tally, add_absent_large, tables),
    };
    report.is_complete = !tables->tally.has_overflowed;
    if (ledger)
        add_counters(&report);
    for (size_t i = 0; i < tables->settings->rule_count; i++)
        tables->matched[i] = placement_rule_matched(i);

    lock_acquire(&site_lock);
    add_lessons(&report, tables);
    for (const struct arena *arena = tables->newest; arena; arena = arena->next)
        add_arena(&report, tables, arena);
    for (size_t i = 0; i < tables->tally.room; i++)
        if (tables->tally.rows[i].chunks)
            add_site(&report, tables, &tables->tally.rows[i]);
    report_write(&report);
    lock_release(&site_lock);
}

/* The kernel's figures come before the report's own tables can add to them. */
void snapshot_report(const struct settings *settings)
{
    /* Many a program calls exit() in a signal handler, which may have interrupted a malloc. */
    if (!gate_enter_within(GATE_LONG_WAIT_MS)) {
        message("MCXT_STATS: no report: exit() was called in the middle of a malloc or a free");
        return;
    }
    int saved = errno;
    heap_flush_own_cache();
    struct kernel_figures kernel = kernel_read_figures();
    struct tables tables = {.settings = settings};
    tally_open(&tables.tally, kernel);
    if (map_tables(&tables)) {
        fill_and_write(&tables, kernel);
        os_unmap(tables.totals, tables.bytes);
    } else {
        message("MCXT_STATS: no report: out of memory");
    }
    tally_close(&tables.tally);
    gate_leave();
    errno = saved;
}
