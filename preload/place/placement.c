/*
 * Names and globs are matched once for each site, which then keeps the short list of rules
 * that can apply to it.  A call only walks to its site and compares sizes.
 */
#include "place/placement.h"

#include <string.h>

#include "base/message.h"
#include "pages/ledger.h"
#include "pages/meta.h"

/* Under a rule without arena=, a site shares the rule's arena until it has asked for this much. */
#define OWN_ARENA_BYTES (32 * KIB)

struct rule_state {
    struct arena *_Atomic arena; /* the named one, or the one that quiet sites share */
    _Atomic bool has_matched;
    struct ledger_rule *record; /* may be NULL */
};

/* A rule whose selectors, size aside, all match a site.  They are listed in order. */
struct site_rules {
    struct site_rules *next;
    const struct rule *rule;
    struct arena *_Atomic arena; /* once the site has settled in one */
    _Atomic size_t requested;    /* until then; threads may lose each other's additions */
};

static const struct settings *settings;
static struct rule_state *states;
static bool needs_sites;

/* The list of a site that no rule can match: NULL means that nobody has looked yet. */
static struct site_rules no_rules;

static bool is_for_any_size(const struct rule *rule)
{
    return rule->min_size == 0 && rule->max_size == SIZE_MAX;
}

static bool is_for_size(const struct rule *rule, size_t size)
{
    return size >= rule->min_size && size <= rule->max_size;
}

static bool is_foreign(const struct rule *rule)
{
    return policy_is_foreign(rule->policy);
}

static struct ledger_rule *publish(const struct rule *rule)
{
    struct ledger_rule record = {
        .line = rule->line, .policy = (uint8_t)rule->policy, .in_program = rule->in_program};
    const char *strings[] = {rule->text, rule->origin, NULL};
    return ledger_add(LEDGER_RULE, &record, sizeof record, strings);
}

static void mark_classes(const struct rule *rule, bool ruled_groups[1 + SMALL_CLASSES])
{
    size_t last = small_class(min_size(rule->max_size, SMALL_MAX));
    for (size_t size_class = small_class(min_size(max_size(rule->min_size, 1), SMALL_MAX + 1));
         size_class <= last; size_class++)
        ruled_groups[size_class] = true;
    ruled_groups[0] |= rule->max_size > SMALL_MAX;
}

bool placement_start(const struct settings *given, bool ruled_groups[1 + SMALL_CLASSES])
{
    bool has_rules = false;
    settings = given;
    for (size_t i = 0; i < settings->rule_count; i++) {
        const struct rule *rule = &settings->rules[i];
        if (!rule->in_program)
            continue;
        has_rules = true;
        mark_classes(rule, ruled_groups);
        /* The report lists the sites of a named arena, so it needs them even if no rule does. */
        needs_sites |= rule->needs_site || (!is_foreign(rule) && (!rule->arena || ledger));
        if (!rule->needs_site && is_for_any_size(rule))
            break;
    }
    states = has_rules ? os_map(settings->rule_count * sizeof *states) : NULL;
    if (has_rules && !states) {
        message("the rules are ignored: out of memory");
        memset(ruled_groups, 0, (1 + SMALL_CLASSES) * sizeof *ruled_groups);
    }
    for (size_t i = 0; ledger && i < settings->rule_count; i++) {
        struct ledger_rule *record = publish(&settings->rules[i]);
        if (states)
            states[i].record = record;
    }
    return states != NULL;
}

/* A type with a header changes the size of a chunk half way through each class. */
static size_t size_step_of(enum policy policy)
{
    return policy == POLICY_ASET || policy == POLICY_GENERATION ? CHUNK_HEADER : CHUNK_ALIGNMENT;
}

size_t placement_size_step(const struct settings *given)
{
    size_t edges = size_step_of(given->policy);
    for (const struct rule *rule = given->rules; rule < given->rules + given->rule_count; rule++) {
        if (!rule->in_program || rule->min_size > SMALL_MAX)
            continue;
        edges |= size_step_of(rule->policy) | (max_size(rule->min_size, 1) - 1) |
                 min_size(rule->max_size, SMALL_MAX);
    }
    return edges & -edges;
}

size_t placement_limit_growth(size_t size, size_t wanted)
{
    for (const struct rule *rule = settings->rules; rule < settings->rules + settings->rule_count;
         rule++)
        if (rule->in_program && size <= rule->max_size)
            wanted = min_size(wanted, size < rule->min_size ? rule->min_size - 1 : rule->max_size);
    return wanted;
}

bool placement_rule_matched(size_t index)
{
    return states && states[index].has_matched;
}

static void note_match(const struct rule *rule)
{
    struct rule_state *state = &states[rule - settings->rules];
    if (atomic_load_explicit(&state->has_matched, memory_order_relaxed))
        return;
    state->has_matched = true;
    if (state->record)
        SHARED_STORE(state->record->matched, true);
}

static struct rule_state *arena_state(const struct rule *rule)
{
    return &states[rule->arena ? rule->arena_leader : (size_t)(rule - settings->rules)];
}

/* This and the next need site_lock. */
static struct arena *new_arena(const struct rule *rule)
{
    return arena_create(rule->policy, (uint32_t)(rule - settings->rules) + 1, rule->arena);
}

static struct arena *rule_arena(const struct rule *rule)
{
    struct rule_state *state = arena_state(rule);
    if (!state->arena)
        state->arena = new_arena(rule);
    return state->arena;
}

static bool lock_sites(void)
{
    if (!gate_enter())
        return false;
    lock_acquire(&site_lock);
    return true;
}

static void unlock_sites(void)
{
    lock_release(&site_lock);
    gate_leave();
}

static struct placement by_policy(void)
{
    return (struct placement){.policy = settings->policy};
}

/* Without an arena, for want of memory or because the gate refused, the rule cannot be followed. */
static struct placement by_rule(const struct rule *rule, struct arena *arena)
{
    note_match(rule);
    return arena || is_foreign(rule) ? (struct placement){.policy = rule->policy, .arena = arena}
                                     : by_policy();
}

static struct placement in_rule_arena(const struct rule *rule)
{
    struct arena *arena = atomic_load_explicit(&arena_state(rule)->arena, memory_order_acquire);
    if (!arena && !is_foreign(rule) && lock_sites()) {
        arena = rule_arena(rule);
        unlock_sites();
    }
    return by_rule(rule, arena);
}

/* The first rule from `rule` on that the site matches.  With a site, this needs site_lock. */
static const struct rule *next_match(const struct rule *rule, const struct site_frames *site)
{
    for (; rule < settings->rules + settings->rule_count; rule++)
        if (rule->in_program && (!rule->needs_site || (site && rule_matches_site(rule, site))))
            return rule;
    return NULL;
}

static const struct rule *first_match(const struct site_frames *site, size_t size)
{
    const struct rule *rule = next_match(settings->rules, site);
    while (rule && !is_for_size(rule, size))
        rule = next_match(rule + 1, site);
    return rule;
}

static struct site_rules *list_rules(const struct site_frames *site)
{
    struct site_rules *first = NULL, **link = &first;
    for (const struct rule *rule = next_match(settings->rules, site); rule;
         rule = is_for_any_size(rule) ? NULL : next_match(rule + 1, site)) {
        *link = meta_alloc(sizeof **link);
        if (!*link)
            break;
        (*link)->rule = rule;
        link = &(*link)->next;
    }
    return first ? first : &no_rules;
}

/* Once a site has an entry's rule: the named arena at once, or else its own when it is busy. */
static MCXT_SLOW struct placement settle_site(struct site_node *node, struct site_rules *entry,
                                              size_t size)
{
    const struct rule *rule = entry->rule;
    size_t before = atomic_load_explicit(&entry->requested, memory_order_relaxed);
    size_t requested = before + min_size(max_size(size, 1), OWN_ARENA_BYTES);
    if (before > 0 && requested < OWN_ARENA_BYTES && !rule->arena) {
        atomic_store_explicit(&entry->requested, requested, memory_order_relaxed);
        return in_rule_arena(rule);
    }

    if (!lock_sites())
        return in_rule_arena(rule);
    struct arena *arena = entry->arena;
    if (!arena) {
        bool is_busy = !rule->arena && requested >= OWN_ARENA_BYTES;
        arena = is_busy ? new_arena(rule) : NULL;
        if (!arena)
            arena = rule_arena(rule);
        if (arena && ledger)
            arena_add_site(arena, node);
        entry->requested = requested;
        entry->arena = rule->arena || is_busy ? arena : NULL;
    }
    unlock_sites();
    return by_rule(rule, arena);
}

static struct placement for_good(struct placement placement)
{
    placement.is_settled = true;
    return placement;
}

static struct placement for_site(const struct site_node *node, struct site_rules *entry,
                                 size_t size)
{
    for (entry = entry == &no_rules ? NULL : entry; entry && !is_for_size(entry->rule, size);)
        entry = entry->next;
    if (!entry)
        return for_good(by_policy());
    struct arena *arena = atomic_load_explicit(&entry->arena, memory_order_acquire);
    if (unlikely(!arena && !is_foreign(entry->rule)))
        return settle_site((struct site_node *)node, entry, size);
    return for_good(by_rule(entry->rule, arena));
}

/* A site that the tree has no room for is matched anew at every call: slow, but right. */
static MCXT_SLOW struct placement for_new_site(size_t size, struct frame frame)
{
    struct site_spare spares[SITE_DEPTH];
    struct site_frames site;
    const struct rule *rule = NULL;
    if (!lock_sites())
        return by_policy();
    struct site_node *node = site_resolve(frame, spares);
    site_describe(node, &site);
    if (!node->is_cached)
        rule = first_match(&site, size);
    else if (!node->rules)
        node->rules = list_rules(&site);
    unlock_sites();
    if (node->is_cached)
        return for_site(node, node->rules, size);
    return rule ? in_rule_arena(rule) : by_policy();
}

bool placement_needs_sites(void)
{
    return needs_sites;
}

struct placement placement_for(size_t size, const struct site_node *site, struct frame frame)
{
    if (!needs_sites) {
        const struct rule *rule = first_match(NULL, size);
        struct placement placement = rule ? in_rule_arena(rule) : by_policy();
        return !rule || placement.arena ? for_good(placement) : placement;
    }
    struct site_rules *rules =
        site ? atomic_load_explicit(&site->rules, memory_order_acquire) : NULL;
    return rules ? for_site(site, rules, size) : for_new_site(size, frame);
}
