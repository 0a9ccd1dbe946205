/* Applying the rules: from a call's site and size to a policy and an arena. */
#ifndef MCXT_PLACEMENT_H
#define MCXT_PLACEMENT_H

#include "heap/arena.h"
#include "heap/size_class.h"
#include "place/settings.h"

struct placement {
    enum policy policy;
    bool is_settled;     /* every later call of this size from this site will get the same */
    struct arena *arena; /* NULL if the policy is foreign, or no rule applies */
};

/*
 * Call once.  Marks the small classes, and at 0 all larger sizes, that some rule may match.  False
 * if no rule applies to this program, and then call nothing else.
 */
bool placement_start(const struct settings *settings, bool ruled_groups[1 + SMALL_CLASSES]);

/* The largest power of two such that small sizes which round up to one multiple are placed alike.
 */
size_t placement_size_step(const struct settings *settings);

/* Whether a rule looks at the site of a call. */
bool placement_needs_sites(void);

/* If so, `site` is the one at `frame`, or NULL if the tree lacks it. */
struct placement placement_for(size_t size, const struct site_node *site, struct frame frame);

/* The most that a request can grow toward `wanted` without crossing a bound of some rule. */
size_t placement_limit_growth(size_t size, size_t wanted);

/* Whether the rule with this index has ever placed an allocation. */
bool placement_rule_matched(size_t index);

#endif
