/*
 * The call sites seen so far, as a tree of frames with the entry point at its root.
 *
 * A node remembers how to step to the next frame, so a walk reads unwind tables only the
 * first time that it comes a certain way.  Nodes are never freed, and finding one takes no
 * lock.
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
    struct frame_step step;
    uint8_t depth; /* 1 in the innermost frame */
    bool is_last;  /* the walk ends here, at SITE_DEPTH or for want of a step */
    bool is_cached;
    _Atomic uint32_t epoch; /* in which `module` was last known to be right */

    /* Left to the users of the tree, who set them under site_lock. */
    _Atomic uint32_t ledger_number;
    struct arena *_Atomic arena;
    struct site_rules *_Atomic rules;
};

/* Guards changes to the tree, and serialises calls to module.h and symbols.h. */
extern struct lock site_lock;

/* Open addressing, at most half full.  An outgrown table stays mapped for those still reading. */
struct site_table {
    unsigned shift; /* from a hash to an index */
    size_t mask;
    struct site_node *_Atomic slots[];
};

/* NULL until there is a node. */
extern MCXT_HIDDEN struct site_table *_Atomic site_table;

/*
 * Goes up when a library has been unloaded, before the loader can put another in its place: what
 * was learned of an address may no longer hold.
 */
extern MCXT_HIDDEN _Atomic uint32_t site_epoch;

/* The slot that has this node, or else the empty one where it would go. */
MCXT_FAST struct site_node *_Atomic *site_slot(struct site_table *table,
                                               const struct site_node *parent, uintptr_t pc,
                                               struct site_node **found)
{
    size_t index = (pc + (uintptr_t)parent) * UINT64_C(0x9E3779B97F4A7C15) >> table->shift;
    for (;; index = (index + 1) & table->mask) {
        *found = atomic_load_explicit(&table->slots[index], memory_order_acquire);
        if (likely(!*found || ((*found)->pc == pc && (*found)->parent == parent)))
            return &table->slots[index];
    }
}

/* What a walk does about a frame that is not in the tree.  NULL ends the walk. */
typedef struct site_node *site_adder(struct site_node *parent, uintptr_t pc, void *argument);

/*
 * The shim's one frame walk.  Returns the last node of the site at `frame`; or NULL at a frame that
 * the tree lacks, unless `add` supplies it.  A step that is not trusted yet may need a system call,
 * and without `may_ask` the walk ends there instead.
 */
MCXT_FAST struct site_node *site_walk(struct frame frame, bool may_ask, site_adder *add,
                                      void *argument)
{
    struct site_table *table = atomic_load_explicit(&site_table, memory_order_acquire);
    uint32_t epoch = atomic_load_explicit(&site_epoch, memory_order_relaxed);
    for (struct site_node *parent = NULL, *node = NULL;; parent = node, node = NULL) {
        if (likely(table))
            site_slot(table, parent, frame.pc, &node);
        if (unlikely(!node || atomic_load_explicit(&node->epoch, memory_order_relaxed) != epoch))
            node = add ? add(parent, frame.pc, argument) : NULL;
        if (!node || node->is_last)
            return node;
        if (unlikely(!frame_step_out(&frame, &node->step)) &&
            !(may_ask && frame_take_step(&frame, &node->step, step_flags(&node->step), true)))
            return node;
    }
}

/* Needs site_lock.  Once the tree is full it fills in `spare` instead, and returns that. */
struct site_node *site_add(struct site_node *parent, uintptr_t pc, struct site_node *spare);

/* The last node of the site at `frame`, or NULL if one of them has yet to be added. */
struct site_node *site_lookup(struct frame frame);

/* The same, adding what is missing.  Needs site_lock. */
struct site_node *site_resolve(struct frame frame, struct site_node spares[SITE_DEPTH]);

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
