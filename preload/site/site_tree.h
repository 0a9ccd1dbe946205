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

    _Atomic uint16_t cohort_bands; /* the learner's: see learn/lesson.h */
    _Atomic uint8_t lesson;        /* for the ledger: see site_numbers.h */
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

/* Goes up when a library is unloaded, or anything else changes where some site's calls go. */
extern MCXT_HIDDEN _Atomic uint32_t site_version;

/* Where a walk found its return addresses, so that a call from the same frame need not walk. */
struct site_trail {
    uint8_t length;
    bool is_exact; /* no frame's size can vary, so the same addresses there mean the same site */
    uint16_t offsets[SITE_DEPTH - 1]; /* from sp */
    uintptr_t words[SITE_DEPTH - 1];
};

/* For `length`, if a later call could not safely read those places. */
#define TRAIL_LOST UINT8_MAX

/* For a call with the same pc and sp as the walk, and the same site_version. */
MCXT_FAST bool site_trail_matches(const struct site_trail *trail, uintptr_t sp)
{
#pragma GCC unroll 3
    for (unsigned i = 0; i < SITE_DEPTH - 1; i++) {
        if (i == trail->length)
            break;
        if (stack_word(sp + trail->offsets[i]) != trail->words[i])
            return false;
    }
    return true;
}

/* What a walk does about a frame that is not in the tree.  NULL ends the walk. */
typedef struct site_slot *site_adder(struct site_slot *parent, uintptr_t pc, void *argument);

/*
 * The shim's one frame walk, from `frame` outwards.  Returns the last node of the site; or NULL at
 * a frame that the tree lacks, unless `add` supplies it.  Needs site_lock, so the table stays put.
 */
struct site_node *site_walk(struct frame frame, site_adder *add, void *argument);

/*
 * The same with no lock and nothing added.  A step that is not trusted yet may need a system call,
 * and without `may_ask` the walk ends there instead.  `trail` starts as exact, with a length of 0
 * if it is wanted and otherwise TRAIL_LOST.
 */
struct site_node *site_trace(const struct frame *frame, bool may_ask, struct site_trail *trail);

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
