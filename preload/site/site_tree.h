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

/*
 * Goes up when a library has been unloaded, before the loader can put another in its place: what
 * was learned of an address may no longer hold.  A cache of steps must check it before each walk.
 */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t site_epoch;

struct site_node *site_find(const struct site_node *parent, uintptr_t pc);

/* Needs site_lock.  Once the tree is full it fills in `spare` instead, and returns that. */
struct site_node *site_add(struct site_node *parent, uintptr_t pc, struct site_node *spare);

/* frame_step_out() at a node that is not the last, with a system call if the step needs one. */
bool site_step(const struct site_node *node, struct frame *frame);

/* The last node of the site at `frame`, or NULL if one of them has yet to be added. */
struct site_node *site_lookup(struct frame frame);

/* The same, adding what is missing.  Needs site_lock. */
struct site_node *site_resolve(struct frame frame, struct site_node spares[SITE_DEPTH]);

void site_describe(const struct site_node *last, struct site_frames *site);

/* Call after dlclose(). */
void site_forget_unloaded(void);

size_t site_tree_bytes(void);

/* The loader's code.  Empty until some step depends on site_note_calloc(). */
struct code_range {
    _Atomic uintptr_t start;
    _Atomic size_t size;
};

extern __attribute__((visibility("hidden"))) struct code_range site_loader_code;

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
