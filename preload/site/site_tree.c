#include "site/site_tree.h"

#include "chunk.h"
#include "pages/meta.h"
#include "site/loader.h"
#include "site/unwind.h"

/* 16 MiB of nodes.  Only rules make a node for every site, and a compiler has a third of this. */
#define MAX_NODES ((size_t)1 << 18)

#define FIRST_TABLE_SLOTS 128

/* A table is at most half full, until it is so large that its size matters more: then 3/4. */
#define CROWDED_TABLE_SLOTS 16384

_Static_assert(sizeof(struct site_node) <= META_ALIGNMENT, "a node takes one line");

struct lock site_lock;
_Atomic uint32_t site_version;
struct code_range site_loader_code;

/*
 * Goes up when a library has been unloaded, before the loader can put another in its place: what
 * was learned of an address may no longer hold.
 */
static _Atomic uint32_t site_epoch;

/* Open addressing.  An outgrown table turns to zeroes, but stays mapped for those still reading. */
struct site_table {
    size_t mask; /* for an offset in bytes into `slots` */
    struct site_slot *slots;
};

static struct site_slot no_slot;

/* In the order that they are used in.  Each after the first has twice the slots of the last. */
static struct site_table tables[14] = {{0, &no_slot}};
static const struct site_table *_Atomic site_table = tables;

_Static_assert(FIRST_TABLE_SLOTS << (COUNT_OF(tables) - 2) >= 2 * MAX_NODES, "the last has room");

static size_t node_count;

/*
 * The root's key is 0.  With a full tree, the odds that two nodes share one are 1 in 500 million.
 */
MCXT_FAST uint64_t site_key_add(uint64_t parent_key, uintptr_t pc)
{
    return (parent_key + pc) * UINT64_C(0x9E3779B97F4A7C15);
}

/* True if the table has the key.  If not, `*slot` is where it would go. */
MCXT_FAST bool site_find(struct site_table table, uint64_t key, struct site_slot **slot)
{
    for (size_t offset = key >> 32;; offset += sizeof **slot) {
        *slot = (struct site_slot *)((char *)table.slots + (offset & table.mask));
        uint64_t found = atomic_load_explicit(&(*slot)->key, memory_order_acquire);
        if (likely(found == key))
            return true;
        if (!found)
            return false;
    }
}

static size_t slot_count(const struct site_table *table)
{
    return table->mask / sizeof *table->slots + 1;
}

/* The key and the epoch are what let a walk in, so they come last. */
static void copy_slot(struct site_slot *to, const struct site_slot *from)
{
    SHARED_STORE(to->step.cfa_offset, from->step.cfa_offset);
    SHARED_STORE(to->step.pc_offset, from->step.pc_offset);
    SHARED_STORE(to->step.fp_offset, from->step.fp_offset);
    SHARED_STORE(to->step.flags, from->step.flags);
    atomic_store_explicit(&to->node, from->node, memory_order_release);
    atomic_store_explicit(&to->epoch, from->epoch, memory_order_release);
    atomic_store_explicit(&to->key, from->key, memory_order_release);
}

static bool make_room(void)
{
    const struct site_table *old = site_table;
    if (node_count == MAX_NODES)
        return false;
    if (node_count < slot_count(old) / 4 * (slot_count(old) < CROWDED_TABLE_SLOTS ? 2 : 3))
        return true;
    size_t count = max_size(2 * slot_count(old), FIRST_TABLE_SLOTS);
    struct site_slot *slots = os_map(count * sizeof *slots), *to;
    if (!slots)
        return false;
    struct site_table *grown = &tables[old - tables + 1];
    *grown = (struct site_table){(count - 1) * sizeof *slots, slots};
    for (const struct site_slot *slot = old->slots; slot < old->slots + slot_count(old); slot++)
        if (slot->key && !site_find(*grown, slot->key, &to))
            copy_slot(to, slot);
    atomic_store_explicit(&site_table, grown, memory_order_release);
    if (old->mask)
        os_discard(old->slots, slot_count(old) * sizeof *slots);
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

/* A step may be outdated within an epoch, and a wrong one spoils all that follow. */
static bool may_go_stale(const struct site_node *node)
{
    return (node->parent && !node->parent->is_trusted) ||
           !(node->module->is_permanent || watch_loader());
}

/*
 * Hand-written code at the top of a coroutine's stack can have tables that point past its end.  So
 * no step is trusted until it has led to real code, as this one just has.
 */
static void trust_step(struct site_slot *slot)
{
    struct site_node *node = slot->node;
    if (node->is_trusted || may_go_stale(node))
        return;
    node->is_trusted = true;
    __atomic_store_n(&slot->step.flags, slot->step.flags & ~STEP_UNTRUSTED, __ATOMIC_RELAXED);
}

static void fill_in(struct site_slot *slot, struct site_node *parent, uintptr_t pc,
                    const struct module *module)
{
    struct site_node *node = slot->node;
    *node = (struct site_node){.pc = pc, .parent = parent, .module = module};
    node->depth = parent ? parent->depth + 1 : 1;
    node->is_last = !module || node->depth == SITE_DEPTH || !unwind_find_step(pc, &slot->step);
    slot->step.flags |= node->is_last ? STEP_NONE : STEP_UNTRUSTED;
}

struct site_slot *site_add(struct site_slot *parent, uintptr_t pc, struct site_spare *spare)
{
    const struct module *module = module_at(pc - 1);
    struct site_node *callee = parent ? parent->node : NULL;
    uint64_t key = site_key_add(parent ? parent->key : 0, pc);
    struct site_slot *slot;
    if (site_find(*site_table, key, &slot) && slot->node->module == module &&
        slot->node->parent == callee) {
        slot->epoch = site_epoch;
        return slot;
    }
    if (parent && module)
        trust_step(parent);

    struct site_node *node =
        (!callee || callee->is_cached) && make_room() ? meta_alloc(sizeof *node) : NULL;
    spare->slot =
        (struct site_slot){.key = key, .node = node ? node : &spare->node, .epoch = site_epoch};
    fill_in(&spare->slot, callee, pc, module);
    if (!node)
        return &spare->slot;
    node->is_cached = true;
    node_count++;
    site_find(*site_table, key, &slot);
    copy_slot(slot, &spare->slot);
    return slot;
}

/* False if the table has been outgrown meanwhile, so that some of the step may be zeroes. */
MCXT_FAST bool read_step(const struct site_slot *slot, uint64_t key, struct frame_step *step)
{
    step->cfa_offset = __atomic_load_n(&slot->step.cfa_offset, __ATOMIC_ACQUIRE);
    step->pc_offset = __atomic_load_n(&slot->step.pc_offset, __ATOMIC_ACQUIRE);
    step->fp_offset = __atomic_load_n(&slot->step.fp_offset, __ATOMIC_ACQUIRE);
    step->flags = __atomic_load_n(&slot->step.flags, __ATOMIC_ACQUIRE);
    return atomic_load_explicit(&slot->key, memory_order_relaxed) == key;
}

/*
 * Adds the return address that a step has led to.  Past a frame whose size can vary, a later call
 * may have none at that place, and then only the page of the last one before is sure to be mapped.
 */
MCXT_FAST void extend_trail(struct site_trail *trail, unsigned index, uintptr_t sp, uintptr_t slot,
                            const struct frame_step *step, uintptr_t *last_exact)
{
    trail->is_exact &= (step->flags & ~STEP_LOSES_FP) == 0;
    if (trail->is_exact)
        *last_exact = slot;
    trail->offsets[index] = (uint16_t)(slot - sp);
    trail->words[index] = stack_word(slot);
    bool is_safe = slot - sp <= UINT16_MAX && (slot ^ *last_exact) < OS_SMALLEST_PAGE;
    trail->length = is_safe && trail->length == index ? (uint8_t)(index + 1) : TRAIL_LOST;
}

/* `add` and `trail` may be NULL. */
MCXT_FAST struct site_node *walk(struct frame frame, bool may_ask, site_adder *add, void *argument,
                                 struct site_trail *trail)
{
    struct site_table table = *atomic_load_explicit(&site_table, memory_order_acquire);
    uint32_t epoch = atomic_load_explicit(&site_epoch, memory_order_relaxed);
    uintptr_t sp = frame.sp, last_exact = sp - 1;
    struct site_slot *slot = NULL;
    uint64_t key = 0;
#pragma GCC unroll 4
    for (unsigned index = 0; index < SITE_DEPTH; index++) {
        struct site_slot *parent = slot;
        key = site_key_add(key, frame.pc);
        if (unlikely(!site_find(table, key, &slot) ||
                     atomic_load_explicit(&slot->epoch, memory_order_acquire) != epoch) &&
            !(add && (slot = add(parent, frame.pc, argument))))
            return NULL;
        if (add)
            table = *site_table; /* which may have grown */
        if (index == SITE_DEPTH - 1)
            break;
        struct frame_step step;
        if (unlikely(!read_step(slot, key, &step)))
            return NULL;
        if (unlikely(!frame_step_out(&frame, &step, may_ask))) {
            if (trail)
                trail->is_exact &= (step.flags & STEP_NONE) != 0;
            break;
        }
        if (trail)
            extend_trail(trail, index, sp, frame.sp + (uintptr_t)step.pc_offset, &step,
                         &last_exact);
    }
    return atomic_load_explicit(&slot->node, memory_order_acquire);
}

struct site_node *site_walk(struct frame frame, site_adder *add, void *argument)
{
    return walk(frame, true, add, argument, NULL);
}

struct site_node *site_trace(const struct frame *frame, bool may_ask, struct site_trail *trail)
{
    if (trail->length == TRAIL_LOST)
        return walk(*frame, may_ask, NULL, NULL, NULL);
    struct site_node *site = walk(*frame, may_ask, NULL, NULL, not_null(trail));
    trail->is_exact &= site != NULL;
    return site;
}

struct site_node *site_lookup(struct frame frame)
{
    return site_trace(&frame, true, &(struct site_trail){.length = TRAIL_LOST});
}

static struct site_slot *add_or_use_spare(struct site_slot *parent, uintptr_t pc, void *spares)
{
    return site_add(parent, pc, (struct site_spare *)spares + (parent ? parent->node->depth : 0));
}

struct site_node *site_resolve(struct frame frame, struct site_spare spares[SITE_DEPTH])
{
    return site_walk(frame, add_or_use_spare, spares);
}

static MCXT_SLOW struct site_node *add_site(struct frame frame)
{
    if (!gate_enter())
        return NULL;
    struct site_spare spares[SITE_DEPTH];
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

static void start_epoch(void)
{
    site_epoch++;
    site_version++;
}

/* Without the lock we cannot tell whether anything has gone, and so assume that it has. */
void site_forget_unloaded(void)
{
    if (!gate_enter()) {
        start_epoch();
        return;
    }
    lock_acquire(&site_lock);
    if (module_forget_unloaded())
        start_epoch();
    lock_release(&site_lock);
    gate_leave();
}

size_t site_tree_bytes(void)
{
    const struct site_table *table = atomic_load_explicit(&site_table, memory_order_acquire);
    return table->mask ? slot_count(table) * sizeof *table->slots : 0;
}
