/*
 * An arena is memory that is kept together: that of a busy call site, of a rule, or of everything
 * else.  It has a context for each size class that it is asked for, which all threads share: see
 * shard.h.  Arenas last as long as the process.
 */
#ifndef MCXT_ARENA_H
#define MCXT_ARENA_H

#include "heap/size_class.h"
#include "site/site_tree.h"

/* Most arenas have one size class.  The common arena has them all. */
#define ARENA_BUCKETS 8

struct arena_usage {
    _Atomic size_t held; /* in blocks and large chunks */
    _Atomic size_t peak;
};

struct arena_site {
    struct arena_site *next;
    const struct site_node *node;
};

struct arena {
    enum policy policy; /* a context type, or auto for slabs and an aset */
    uint32_t number;    /* from 0, in order of creation */
    uint32_t rule;      /* the index of the rule that chose it, plus 1; or 0 */
    _Atomic uint64_t busy_classes[(CLASS_COUNT + 63) / 64]; /* a site's: see place/auto.h */

    struct arena *next; /* all arenas, newest first; this and `sites` need site_lock */
    struct arena_site *sites;
    const char *name;                            /* NULL for a site's own */
    struct shard *_Atomic shards[ARENA_BUCKETS]; /* the first of each class, hashed by class */

    /* For the report at exit. */
    _Atomic size_t large_bytes;
    struct arena_usage usage[TYPE_COUNT];
};

/* For the sites that have no other.  Its policy is the process's. */
extern MCXT_HIDDEN struct arena common_arena;

/* For the small chunks of the sites that survive in groups: see learn/learner.h.  NULL at first. */
extern MCXT_HIDDEN struct arena *_Atomic cohort_arena;

/* Whether its blocks are like the common arena's, and no rule keeps them to itself. */
static inline bool arena_lends(const struct arena *arena)
{
    return !arena->rule && arena->policy == common_arena.policy;
}

/* Call once, after ledger_start().  `is_reported` turns arena_account() on. */
void arenas_start(enum policy common_policy, bool is_reported);

/* The next three need site_lock.  This one returns NULL when there are too many. */
struct arena *arena_create(enum policy policy, uint32_t rule, const char *name);

/* Notes, for reports, that the site allocates in the arena. */
void arena_add_site(struct arena *arena, struct site_node *node);

struct arena *arena_newest(void);

/* Counts bytes gained or lost in blocks, or in large chunks. */
void arena_account(struct arena *arena, enum policy type, ptrdiff_t bytes);
void arena_account_large(struct arena *arena, ptrdiff_t bytes);

#endif
