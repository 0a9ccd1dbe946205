#include "site/site_tree.h"

#include "pages/meta.h"
#include "site/loader.h"
#include "site/unwind.h"

/* 16 MiB of nodes.  Only rules make a node for every site, and a compiler has a third of this. */
#define MAX_NODES ((size_t)1 << 18)

#define FIRST_TABLE_LOG2 8

#define GOLDEN_RATIO UINT64_C(0x9E3779B97F4A7C15)

/* Open addressing, at most half full.  An outgrown table stays mapped for those still reading. */
struct node_table {
    unsigned log2;
    struct site_node *_Atomic slots[];
};

_Static_assert(sizeof(struct site_node) <= META_ALIGNMENT, "a node takes one line");

struct lock site_lock;
_Atomic uint32_t site_epoch;
struct code_range site_loader_code;

static struct node_table *_Atomic table;
static size_t node_count;

static size_t table_bytes(unsigned log2)
{
    return sizeof(struct node_table) + (sizeof(struct site_node *) << log2);
}

/* The slot that has this node, or else the empty one where it would go. */
MCXT_FAST struct site_node *_Atomic *slot_for(struct node_table *nodes,
                                              const struct site_node *parent, uintptr_t pc,
                                              struct site_node **found)
{
    size_t index = ((pc ^ (uintptr_t)parent << 7) * GOLDEN_RATIO) >> (64 - nodes->log2);
    for (;; index = (index + 1) & (((size_t)1 << nodes->log2) - 1)) {
        *found = atomic_load_explicit(&nodes->slots[index], memory_order_acquire);
        if (!*found || ((*found)->pc == pc && (*found)->parent == parent))
            return &nodes->slots[index];
    }
}

static bool is_up_to_date(const struct site_node *node)
{
    return atomic_load_explicit(&node->epoch, memory_order_relaxed) ==
           atomic_load_explicit(&site_epoch, memory_order_relaxed);
}

struct site_node *site_find(const struct site_node *parent, uintptr_t pc)
{
    struct node_table *nodes = atomic_load_explicit(&table, memory_order_acquire);
    struct site_node *node = NULL;
    if (nodes)
        slot_for(nodes, parent, pc, &node);
    return node && is_up_to_date(node) ? node : NULL;
}

static bool make_room(void)
{
    struct node_table *old = table;
    if (old && 2 * node_count < (size_t)1 << old->log2)
        return true;
    unsigned log2 = old ? old->log2 + 1 : FIRST_TABLE_LOG2;
    struct node_table *grown = node_count < MAX_NODES ? os_map(table_bytes(log2)) : NULL;
    if (!grown)
        return false;
    grown->log2 = log2;
    for (size_t index = 0; old && index < (size_t)1 << old->log2; index++) {
        struct site_node *node = old->slots[index], *none;
        if (node)
            *slot_for(grown, node->parent, node->pc, &none) = node;
    }
    atomic_store_explicit(&table, grown, memory_order_release);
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
    if (table)
        slot_for(table, parent, pc, &node);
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
    atomic_store_explicit(slot_for(table, parent, pc, &outdated), node, memory_order_release);
    return node;
}

bool site_step(const struct site_node *node, struct frame *frame)
{
    return frame_step_out(frame, &node->step) ||
           frame_take_step(frame, &node->step, step_flags(&node->step), true);
}

struct site_node *site_lookup(struct frame frame)
{
    struct site_node *node = site_find(NULL, frame.pc);
    while (node && !node->is_last && site_step(node, &frame))
        node = site_find(node, frame.pc);
    return node;
}

struct site_node *site_resolve(struct frame frame, struct site_node spares[SITE_DEPTH])
{
    struct site_node *node = site_add(NULL, frame.pc, &spares[0]);
    while (!node->is_last && site_step(node, &frame))
        node = site_add(node, frame.pc, &spares[node->depth]);
    return node;
}

/* Stored rules hold these IDs: the formula can never change. */
static uint64_t mix_into_id(uint64_t id, uint64_t value)
{
    id = (id ^ value) * GOLDEN_RATIO;
    return id ^ id >> 29;
}

void site_describe(const struct site_node *last, struct site_frames *site)
{
    const struct site_node *node = last->module ? last : last->parent;
    *site = (struct site_frames){.depth = node ? node->depth : 0};
    for (; node; node = node->parent)
        site->frames[node->depth - 1] =
            (struct site_frame){.module = node->module, .offset = node->pc - node->module->bias};
    for (unsigned i = 0; i < site->depth; i++) {
        site->id = mix_into_id(site->id, site->frames[i].module->identity);
        site->id = mix_into_id(site->id, site->frames[i].offset);
    }
}

void site_forget_unloaded(void)
{
    lock_acquire(&site_lock);
    if (module_forget_unloaded())
        site_epoch++;
    lock_release(&site_lock);
}

size_t site_tree_bytes(void)
{
    const struct node_table *nodes = atomic_load_explicit(&table, memory_order_acquire);
    return nodes ? 2 * table_bytes(nodes->log2) : 0;
}
