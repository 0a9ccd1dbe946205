/*
 * The call sites seen so far, as a tree of frames with the entry point at its root.
 *
 * A node is found by its key, a hash of the return addresses from the root to it.  Its slot in the
 * table remembers how to step to the next frame, so a walk reads one cache line for each frame, and
 * unwind tables only the first time that it comes a certain way.  Nodes are never freed, and
 * finding one takes no lock.
 */
#ifndef MCXT_SITE_TREE_H
#define MCXT_SITE_TREE_H

#include "base/lock.h"
#include "site/frame.h"
#include "site/site_frames.h"

struct site_node {
    uintptr_t pc;
    struct site_node *parent;    /* the frame that this one called; NULL in the innermost */
    const struct module *module; /* NULL in generated code, which is no part of a site */
    uint8_t depth;               /* 1 in the innermost frame */
    bool is_last;                /* the walk ends here, at SITE_DEPTH or for want of a step */
    bool is_trusted;             /* its step has led to real code */
    bool is_cached;

    /* Left to the users of the tree, who set them under site_lock. */
    _Atomic uint32_t ledger_number;
    struct arena *_Atomic arena;
    struct site_rules *_Atomic rules;
};

/* Guards changes to the tree, and serialises calls to module.h and symbols.h. */
extern struct lock site_lock;

/* All that a walk reads of a node. */
struct site_slot {
    _Atomic uint64_t key; /* 0 if the slot is empty */
    struct site_node *_Atomic node;
    struct frame_step step;
    _Atomic uint32_t epoch; /* in which the node's module was last known to be right */
};

/* Stands in for a frame that the tree has no room for. */
struct site_spare {
    struct site_slot slot;
    struct site_node node;
};

/* Open addressing.  An outgrown table turns to zeroes, but stays mapped for those still reading. */
struct site_table {
    size_t mask; /* for an offset in bytes into `slots` */
    struct site_slot *slots;
};

extern MCXT_HIDDEN const struct site_table *_Atomic site_table;

/*
 * Goes up when a library has been unloaded, before the loader can put another in its place: what
 * was learned of an address may no longer hold.
 */
extern MCXT_HIDDEN _Atomic uint32_t site_epoch;

/* The root's key is 0.  With a full tree, the odds that two nodes share one are 1 in 500 million.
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

/* False if the table has been outgrown meanwhile, so that some of the step may be zeroes. */
MCXT_FAST bool site_read_step(const struct site_slot *slot, uint64_t key, struct frame_step *step)
{
    step->cfa_offset = __atomic_load_n(&slot->step.cfa_offset, __ATOMIC_ACQUIRE);
    step->pc_offset = __atomic_load_n(&slot->step.pc_offset, __ATOMIC_ACQUIRE);
    step->fp_offset = __atomic_load_n(&slot->step.fp_offset, __ATOMIC_ACQUIRE);
    step->flags = __atomic_load_n(&slot->step.flags, __ATOMIC_ACQUIRE);
    return atomic_load_explicit(&slot->key, memory_order_relaxed) == key;
}

/* What a walk does about a frame that is not in the tree.  NULL ends the walk. */
typedef struct site_slot *site_adder(struct site_slot *parent, uintptr_t pc, void *argument);

enum walk_effort {
    WALK_FOR_KEY, /* makes no call at all, and does not look for the last frame in the tree */
    WALK_FOR_NODE /* may make a system call, to check a step that is not trusted yet */
};

struct site_walk {
    uint64_t key;           /* 0 if it met a frame that the tree lacks */
    struct site_slot *slot; /* with WALK_FOR_NODE: the last frame's, or NULL in that case */
};

/* The shim's one frame walk, from `frame` outwards.  `add` may be NULL. */
MCXT_FAST struct site_walk site_walk(struct frame frame, enum walk_effort effort, site_adder *add,
                                     void *argument)
{
    struct site_table table = *atomic_load_explicit(&site_table, memory_order_acquire);
    uint32_t epoch = atomic_load_explicit(&site_epoch, memory_order_relaxed);
    struct site_walk walk = {0};
#pragma GCC unroll 4
    for (unsigned depth = 1; depth <= SITE_DEPTH; depth++) {
        walk.key = site_key_add(walk.key, frame.pc);
        if (effort == WALK_FOR_KEY && depth == SITE_DEPTH)
            break;
        struct site_slot *parent = walk.slot;
        if (unlikely(!site_find(table, walk.key, &walk.slot) ||
                     atomic_load_explicit(&walk.slot->epoch, memory_order_acquire) != epoch) &&
            !(add && (walk.slot = add(parent, frame.pc, argument))))
            return (struct site_walk){0};
        if (depth == SITE_DEPTH)
            break;
        struct frame_step step;
        if (unlikely(!site_read_step(walk.slot, walk.key, &step)))
            return (struct site_walk){0};
        if (unlikely(!frame_step_out(&frame, &step, effort == WALK_FOR_NODE)))
            break;
    }
    return walk;
}

/* The node that has this key, or NULL.  It may be from a library that has been unloaded. */
MCXT_FAST struct site_node *site_of_key(uint64_t key)
{
    struct site_slot *slot;
    return site_find(*atomic_load_explicit(&site_table, memory_order_acquire), key, &slot)
               ? atomic_load_explicit(&slot->node, memory_order_acquire)
               : NULL;
}

/* Needs site_lock.  Once the tree is full it fills in `spare` instead, and returns its slot. */
struct site_slot *site_add(struct site_slot *parent, uintptr_t pc, struct site_spare *spare);

/* The last node of the site at `frame`, or NULL if one of them has yet to be added. */
struct site_node *site_lookup(struct frame frame);

/* The same, adding what is missing.  Needs site_lock. */
struct site_node *site_resolve(struct frame frame, struct site_spare spares[SITE_DEPTH]);

/* One or the other, as needed.  NULL if the tree is full, or the gate refuses. */
struct site_node *site_get(struct frame frame);

void site_describe(const struct site_node *last, struct site_frames *site);

/* Call after dlclose().  It passes the gate by itself. */
void site_forget_unloaded(void);

size_t site_tree_bytes(void);

/* The loader's code.  Empty until some step depends on site_note_calloc(). */
struct code_range {
    _Atomic uintptr_t start;
    _Atomic size_t size;
};

extern MCXT_HIDDEN struct code_range site_loader_code;

/*
 * calloc() must call this.  dlclose() returns too late to keep another thread from loading a
 * library at the same address, and glibc unloads some without it.  But before the loader maps any
 * object it gets a link map by calloc(size, 1), and it holds its lock from before that until after.
 */
MCXT_FAST void site_note_calloc(size_t each, uintptr_t caller)
{
    if (likely(each != 1))
        return;
    size_t size = atomic_load_explicit(&site_loader_code.size, memory_order_acquire);
    if (unlikely(caller - atomic_load_explicit(&site_loader_code.start, memory_order_relaxed) <
                 size))
        site_forget_unloaded();
}

#endif
