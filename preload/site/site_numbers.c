#include "site/site_numbers.h"

#include "pages/ledger.h"

#define MAX_SITES ((size_t)1 << 18)
#define MAX_MODULES 4096

/* What a node has for a number once the ledger has had no room for it. */
#define NO_ROOM UINT32_MAX

/* Under site_lock.  Only what has been used of it is resident. */
static struct known {
    size_t module_count, site_count;
    struct {
        const struct module *module;
        uint64_t offset;
    } modules[MAX_MODULES];
    const struct site_node *sites[MAX_SITES];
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
    if (!ledger_add(LEDGER_SITE, &record, sizeof record, NULL))
        return NO_ROOM;
    known->sites[++known->site_count] = node;
    return record.number;
}

static uint32_t number_or_zero(uint32_t number)
{
    return number == NO_ROOM ? 0 : number;
}

/* Generated code has many addresses and is no part of a site, so its callee stands for it. */
uint32_t site_number(struct site_node *node)
{
    struct site_node *last = node->module ? node : node->parent;
    if (last && last->is_cached && !last->ledger_number)
        last->ledger_number = add_site(last);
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
    return known && number <= known->site_count ? known->sites[number] : NULL;
}
