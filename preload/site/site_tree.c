#include "site/site_tree.h"

#include "pages/meta.h"
#include "site/loader.h"
#include "site/unwind.h"

/* 16 MiB of nodes.  Only rules make a node for every site, and a compiler has a third of this. */
#define MAX_NODES ((size_t)1 << 18)

#define FIRST_TABLE_SLOTS 256

_Static_assert(sizeof(struct site_node) <= META_ALIGNMENT, "a node takes one line");

struct lock site_lock;
_Atomic uint32_t site_epoch;
struct code_range site_loader_code;

struct site_table *_Atomic site_table;

static size_t node_count;

static size_t table_bytes(size_t slots)
{
    return sizeof(struct site_table) + slots * sizeof(struct site_node *);
}

static bool make_room(void)
{
    struct site_table *old = site_table;
    if (old && 2 * node_count <= old->mask)
        return true;
    size_t slots = old ? 2 * (old->mask + 1) : FIRST_TABLE_SLOTS;
    struct site_table *grown = node_count < MAX_NODES ? os_map(table_bytes(slots)) : NULL;
    if (!grown)
        return false;
    grown->shift = 64 - lowest_bit(slots);
    grown->mask = slots - 1;
    for (size_t index = 0; old && index <= old->mask; index++) {
        struct site_node *node = old->slots[index], *none;
        if (node)
            *site_slot(grown, node->parent, node->pc, &none) = node;
    }
    atomic_store_explicit(&site_table, grown, memory_order_release);
    return true;
}

/* Arms site_note_calloc().  False if that would not see the loader's calls. */
static bool watch_loader(void)
{
    static bool has_tried;
    if (!has_tried) {
        has_tried = true;
        struct bytes code = loader_code_if_calling_shim();
        site_loader_code.start = (uintptr_t)code.next;
        site_loader_code.size = code.left;
    }
    return site_loader_code.size != 0;
}

/* Whether the node's step can be outdated within an epoch.  A wrong one spoils all that follow. */
static bool may_go_stale(const struct site_node *node)
{
    return (node->parent && step_flags(&node->parent->step) & STEP_UNTRUSTED) ||
           !(node->module->is_permanent || watch_loader());
}

/*
 * Hand-written code at the top of a coroutine's stack can have tables that point past its end.  So
 * no step is trusted until it has led to real code, as this node's just has.
 */
static void trust_step(struct site_node *node)
{
    unsigned flags = step_flags(&node->step);
    if (flags & STEP_UNTRUSTED && !may_go_stale(node))
        __atomic_store_n(&node->step.flags, flags & ~STEP_UNTRUSTED, __ATOMIC_RELAXED);
}

static void fill_in(struct site_node *node, struct site_node *parent, uintptr_t pc,
                    const struct module *module)
{
    *node = (struct site_node){.pc = pc, .parent = parent, .module = module, .epoch = site_epoch};
    if (parent && module)
        trust_step(parent);
    node->depth = parent ? parent->depth + 1 : 1;
    node->is_last = !module || node->depth == SITE_DEPTH || !unwind_find_step(pc, &node->step);
    node->step.flags |= STEP_UNTRUSTED;
}

struct site_node *site_add(struct site_node *parent, uintptr_t pc, struct site_node *spare)
{
    const struct module *module = module_at(pc - 1);
    struct site_node *node = NULL;
    if (site_table)
        site_slot(site_table, parent, pc, &node);
    if (node && node->module == module) {
        node->epoch = site_epoch;
        return node;
    }
    node = (!parent || parent->is_cached) && make_room() ? meta_alloc(sizeof *node) : NULL;
    if (!node) {
        fill_in(spare, parent, pc, module);
        return spare;
    }
    fill_in(node, parent, pc, module);
    node->is_cached = true;
    node_count++;
    struct site_node *outdated;
    atomic_store_explicit(site_slot(site_table, parent, pc, &outdated), node, memory_order_release);
    return node;
}

struct site_node *site_lookup(struct frame frame)
{
    return site_walk(frame, true, NULL, NULL);
}

static struct site_node *add_or_use_spare(struct site_node *parent, uintptr_t pc, void *spares)
{
    return site_add(parent, pc, (struct site_node *)spares + (parent ? parent->depth : 0));
}

struct site_node *site_resolve(struct frame frame, struct site_node spares[SITE_DEPTH])
{
    return site_walk(frame, true, add_or_use_spare, spares);
}

static MCXT_SLOW struct site_node *add_site(struct frame frame)
{
    if (!gate_enter())
        return NULL;
    struct site_node spares[SITE_DEPTH];
    lock_acquire(&site_lock);
    struct site_node *site = site_resolve(frame, spares);
    lock_release(&site_lock);
    gate_leave();
    return site->is_cached ? site : NULL; /* NOLINT(*StackAddressEscape): no spare is cached */
}

struct site_node *site_get(struct frame frame)
{
    struct site_node *site = site_lookup(frame);
    return likely(site) ? site : add_site(frame);
}

void site_describe(const struct site_node *last, struct site_frames *site)
{
    const struct site_node *node = last->module ? last : last->parent;
    *site = (struct site_frames){.depth = node ? node->depth : 0};
    for (; node; node = node->parent)
        site->frames[node->depth - 1] =
            (struct site_frame){.module = node->module, .offset = node->pc - node->module->bias};
    for (unsigned i = 0; i < site->depth; i++)
        site->id = site_id_add(site->id, site->frames[i].module->identity, site->frames[i].offset);
}

/* Without the lock we cannot tell whether anything has gone, and so assume that it has. */
void site_forget_unloaded(void)
{
    if (!gate_enter()) {
        site_epoch++;
        return;
    }
    lock_acquire(&site_lock);
    if (module_forget_unloaded())
        site_epoch++;
    lock_release(&site_lock);
    gate_leave();
}

size_t site_tree_bytes(void)
{
    const struct site_table *table = atomic_load_explicit(&site_table, memory_order_acquire);
    return table ? 2 * table_bytes(table->mask + 1) : 0;
}
