#include "snapshot.h"

#include "base/message.h"
#include "heap/lane.h"
#include "heap/remote.h"
#include "heap/residency.h"
#include "heap/shelf.h"
#include "pages/meta.h"
#include "pages/page_heap.h"
#include "placement.h"
#include "process.h"
#include "report/report.h"

typedef struct block_totals totals_by_type[TYPE_COUNT];

/* Chunks that other threads have freed stay in a block's count until its owner collects them. */
static void add_block(struct block *block, void *argument)
{
    struct block_totals *totals = argument;
    const struct span *span = span_of_block(block);
    size_t live = span_live_bytes(span), remote = remote_bytes(span);
    totals->live_bytes += live - min_size(live, remote);
    totals->resident_bytes += residency_bytes(span);
    totals->block_bytes += span->size;
    totals->roomy_count += live < span->size;
}

/* Into `by_arena`, if it has a row for the lane's arena, or else into `rest`. */
static void add_lanes(totals_by_type *by_arena, size_t arena_count, struct block_totals *rest)
{
    for (struct heap *heap = heap_newest(); heap; heap = heap->next) {
        lock_acquire(&heap->lock);
        for (struct lane *lane = heap->lanes; lane; lane = lane->next) {
            size_t row = lane->arena->number, column = lane_type(lane) - POLICY_ASET;
            context_visit_blocks(&lane->context, add_block,
                                 row < arena_count ? &by_arena[row][column] : rest);
        }
        rest->live_bytes -= min_size(rest->live_bytes, shelves_bytes(heap));
        lock_release(&heap->lock);
    }
}

struct block_totals snapshot_blocks(void)
{
    struct block_totals totals = {0};
    add_lanes(NULL, 0, &totals);
    return totals;
}

static void add_counters(struct report *report)
{
    for (const struct heap *heap = heap_newest(); heap; heap = heap->next) {
        const struct heap_counters *counters = &heap->counters;
        for (int policy = 0; policy < POLICY_COUNT; policy++) {
            report->served[policy].calls += SHARED_LOAD(counters->served[policy].calls);
            report->served[policy].bytes += SHARED_LOAD(counters->served[policy].bytes);
        }
        report->jemalloc_frees += SHARED_LOAD(counters->jemalloc_frees);
        report->foreign_frees += SHARED_LOAD(counters->foreign_frees);
    }
}

/* The arrays behind a report, in one mapping. */
struct tables {
    const struct arena *newest;
    size_t site_room, site_count, row_count, bytes;
    totals_by_type *totals;
    struct report_arena *rows;
    struct site_frames *frames;
    const struct site_frames **sites;
    bool *matched;
};

static bool map_tables(struct tables *tables)
{
    lock_acquire(&site_lock);
    tables->newest = arena_newest();
    size_t arenas = tables->newest->number + 1;
    for (const struct arena *arena = tables->newest; arena; arena = arena->next)
        for (const struct arena_site *site = arena->sites; site; site = site->next)
            tables->site_room++;
    lock_release(&site_lock);

    tables->bytes = arenas * (sizeof *tables->totals + TYPE_COUNT * sizeof *tables->rows) +
                    tables->site_room * (sizeof *tables->frames + sizeof(void *)) +
                    process.settings.rule_count;
    tables->totals = os_map(tables->bytes);
    if (!tables->totals)
        return false;
    tables->rows = (struct report_arena *)(tables->totals + arenas);
    tables->frames = (struct site_frames *)(tables->rows + arenas * TYPE_COUNT);
    tables->sites = (const struct site_frames **)(tables->frames + tables->site_room);
    tables->matched = (bool *)(tables->sites + tables->site_room);
    return true;
}

static void describe_sites(struct tables *tables, const struct arena *arena)
{
    for (const struct arena_site *site = arena->sites;
         site && tables->site_count < tables->site_room; site = site->next) {
        struct site_frames *frames = &tables->frames[tables->site_count];
        site_describe(site->node, frames);
        tables->sites[tables->site_count++] = frames;
    }
}

static const char *arena_name(const struct arena *arena)
{
    if (arena == &common_arena)
        return "common";
    if (arena == cohort_arena)
        return "cohort";
    return arena->rule ? arena->rule->arena : NULL;
}

/* An `auto` arena has a row for each type that it has used. */
static void add_rows(struct tables *tables, const struct arena *arena)
{
    size_t first_site = tables->site_count;
    describe_sites(tables, arena);
    for (enum policy type = POLICY_ASET; type <= POLICY_BUMP; type++) {
        const struct block_totals *totals = &tables->totals[arena->number][type - POLICY_ASET];
        size_t peak = arena->usage[type - POLICY_ASET].peak;
        size_t large = type == policy_type(arena->policy, CLASS_MIXED) ? arena->large_bytes : 0;
        if (peak == 0)
            continue;
        tables->rows[tables->row_count++] = (struct report_arena){
            .name = arena_name(arena),
            .type = type,
            .rule = arena->rule,
            .sites = tables->sites + first_site,
            .site_count = tables->site_count - first_site,
            .live_bytes = totals->live_bytes + large,
            .held_bytes = max_size(totals->resident_bytes, totals->live_bytes) + large,
            .peak_bytes = peak,
        };
    }
}

void snapshot_report(void)
{
    struct tables tables = {0};
    if (!map_tables(&tables)) {
        message("MCXT_STATS: no report: out of memory");
        return;
    }
    add_lanes(tables.totals, tables.newest->number + 1, &(struct block_totals){0});
    struct report report = {
        .settings = &process.settings,
        .arenas = tables.rows,
        .rule_matched = tables.matched,
        .cached_bytes = pages_usage().cached_bytes,
        .metadata_bytes = meta_bytes() + site_tree_bytes(),
    };
    add_counters(&report);
    for (size_t i = 0; i < process.settings.rule_count; i++)
        tables.matched[i] = placement_rule_matched(i);

    lock_acquire(&site_lock);
    for (const struct arena *arena = tables.newest; arena; arena = arena->next)
        add_rows(&tables, arena);
    report.arena_count = tables.row_count;
    report_write(&report);
    lock_release(&site_lock);
    os_unmap(tables.totals, tables.bytes);
}
