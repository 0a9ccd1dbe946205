#include "site/site_numbers.h"

#include "pages/ledger.h"

#define MAX_SITES ((size_t)1 << 18)
#define MAX_MODULES 4096

/* What a node has for a number once the ledger has had no room for it. */
#define NO_ROOM UINT32_MAX

/* In a node's `lesson`, whose other bits are the lifetime. */
#define IN_COHORT 0x80

/* Under site_lock.  Only what has been used of it is resident. */
static struct known {
    size_t module_count, site_count;
    struct {
        const struct module *module;
        uint64_t offset;
    } modules[MAX_MODULES];
    struct {
        const struct site_node *node;
        struct ledger_site *record;
    } sites[MAX_SITES]; /* one that a node has the number of may be read with no lock */
} * known;

static uint64_t module_offset(const struct module *module)
{
    for (size_t i = 0; i < known->module_count; i++)
        if (known->modules[i].module == module)
            return known->modules[i].offset;
    const char *strings[] = {module->name, module->path, module->build_id, NULL};
    struct ledger_module header = {0};
    char *record = known->module_count < MAX_MODULES
                       ? ledger_add(LEDGER_MODULE, &header, sizeof header, strings)
                       : NULL;
    if (!record)
        return 0;
    known->modules[known->module_count].module = module;
    return known->modules[known->module_count++].offset = (uint64_t)(record - (char *)ledger);
}

static uint32_t add_site(const struct site_node *node)
{
    if (!known)
        known = os_map_sparse(sizeof *known);
    if (!known || known->site_count + 1 == MAX_SITES)
        return NO_ROOM;
    struct site_frames site;
    site_describe(node, &site);
    struct ledger_site record = {
        .number = (uint32_t)known->site_count + 1, .depth = site.depth, .id = site.id};
    for (unsigned i = 0; i < site.depth; i++) {
        record.frames[i].module = module_offset(site.frames[i].module);
        record.frames[i].offset = site.frames[i].offset;
        if (!record.frames[i].module)
            return NO_ROOM;
    }
    struct ledger_site *added = ledger_add(LEDGER_SITE, &record, sizeof record, NULL);
    if (!added)
        return NO_ROOM;
    known->sites[++known->site_count].node = node;
    known->sites[known->site_count].record = added;
    return record.number;
}

static uint32_t number_or_zero(uint32_t number)
{
    return number == NO_ROOM ? 0 : number;
}

struct site_lesson site_lesson(const struct site_node *node)
{
    uint8_t bits = node->lesson;
    return (struct site_lesson){bits & ~IN_COHORT, bits & IN_COHORT};
}

/* Follows a change to the number or to the lesson.  If two race, the later one here sees both. */
static void publish_lesson(const struct site_node *node)
{
    lock_acquire(&ledger_lock);
    uint32_t number = number_or_zero(node->ledger_number);
    struct site_lesson latest = site_lesson(node);
    if (number) {
        SHARED_STORE(known->sites[number].record->lifetime, latest.lifetime);
        SHARED_STORE(known->sites[number].record->in_cohort, latest.in_cohort);
    }
    lock_release(&ledger_lock);
}

void site_set_lesson(struct site_node *node, struct site_lesson latest)
{
    uint8_t bits = latest.lifetime | (latest.in_cohort ? IN_COHORT : 0);
    if (atomic_exchange(&node->lesson, bits) != bits)
        publish_lesson(node);
    if (bits && !node->ledger_number && lock_try(&site_lock)) {
        site_number(node);
        lock_release(&site_lock);
    }
}

uint32_t site_number(struct site_node *node)
{
    struct site_node *last = site_stand_in(node);
    if (last && last->is_cached && !last->ledger_number) {
        last->ledger_number = add_site(last);
        publish_lesson(last);
    }
    node->ledger_number = last && last->is_cached ? last->ledger_number : NO_ROOM;
    return number_or_zero(node->ledger_number);
}

static MCXT_SLOW uint32_t number_new_site(struct frame frame)
{
    struct site_spare spares[SITE_DEPTH];
    lock_acquire(&site_lock);
    uint32_t number = site_number(site_resolve(frame, spares));
    lock_release(&site_lock);
    return number;
}

uint32_t site_number_at(struct frame frame)
{
    const struct site_node *node = site_lookup(frame);
    uint32_t number = node ? atomic_load_explicit(&node->ledger_number, memory_order_relaxed) : 0;
    return number ? number_or_zero(number) : number_new_site(frame);
}

const struct site_node *site_of_number(uint32_t number)
{
    return known && number <= known->site_count ? known->sites[number].node : NULL;
}
