#include "heap/arena.h"

#include "pages/ledger.h"
#include "pages/meta.h"
#include "site/site_numbers.h"

/* One for each of the most rules there can be, and as many again for sites. */
#define MAX_ARENAS 20000

struct arena common_arena;
struct arena *_Atomic cohort_arena;

static struct arena *newest = &common_arena;
static bool is_accounting;

static void publish(const struct arena *arena)
{
    struct ledger_arena record = {.number = arena->number, .rule = arena->rule};
    const char *strings[] = {arena->name ? arena->name : "", NULL};
    if (ledger)
        ledger_add(LEDGER_ARENA, &record, sizeof record, strings);
}

void arenas_start(enum policy common_policy, bool is_reported)
{
    common_arena.policy = common_policy;
    common_arena.name = "common";
    is_accounting = is_reported;
    publish(&common_arena);
}

struct arena *arena_create(enum policy policy, uint32_t rule, const char *name)
{
    struct arena *arena = newest->number < MAX_ARENAS ? meta_alloc(sizeof *arena) : NULL;
    if (!arena)
        return NULL;
    arena->policy = policy;
    arena->rule = rule;
    arena->name = name;
    arena->number = newest->number + 1;
    arena->next = newest;
    newest = arena;
    publish(arena);
    return arena;
}

void arena_add_site(struct arena *arena, struct site_node *node)
{
    struct arena_site *site = meta_alloc(sizeof *site);
    if (site) {
        *site = (struct arena_site){.next = arena->sites, .node = node};
        arena->sites = site;
    }
    struct ledger_member record = {.arena = arena->number, .site = ledger ? site_number(node) : 0};
    if (record.site)
        ledger_add(LEDGER_MEMBER, &record, sizeof record, NULL);
}

struct arena *arena_newest(void)
{
    return newest;
}

void arena_account(struct arena *arena, enum policy type, ptrdiff_t bytes)
{
    if (!is_accounting)
        return;
    struct arena_usage *usage = &arena->usage[type - POLICY_ASET];
    size_t held = atomic_fetch_add_explicit(&usage->held, (size_t)bytes, memory_order_relaxed) +
                  (size_t)bytes;
    size_t peak = atomic_load_explicit(&usage->peak, memory_order_relaxed);
    while (held > peak &&
           !atomic_compare_exchange_weak_explicit(&usage->peak, &peak, held, memory_order_relaxed,
                                                  memory_order_relaxed))
        continue;
}

void arena_account_large(struct arena *arena, ptrdiff_t bytes)
{
    if (is_accounting)
        atomic_fetch_add_explicit(&arena->large_bytes, (size_t)bytes, memory_order_relaxed);
    arena_account(arena, policy_type(arena->policy, CLASS_MIXED), bytes);
}
