/* Rules, as parsed from MCXT_RULES and MCXT_RULES_FILE, and how they match a site. */
#ifndef MCXT_RULES_H
#define MCXT_RULES_H

#include "heap/policy.h"
#include "site/site_frames.h"

extern const char *const policy_names[POLICY_COUNT];

const char *policy_name(enum policy policy);

/* One fn= or lib= word. */
struct frame_selector {
    const struct frame_selector *next;
    const char *glob;
    bool is_function;
};

struct rule {
    enum policy policy;
    size_t min_size;     /* inclusive; 0 if left out */
    size_t max_size;     /* inclusive; SIZE_MAX if left out */
    const char *arena;   /* NULL without arena= */
    size_t arena_leader; /* index of the first rule with this arena name, which has this policy */
    bool in_program;     /* no exe=, or it matches this process */
    bool needs_site;     /* has fn=, lib= or site= */
    const char *text;    /* as the user wrote it, without comment or outer spaces */
    const char *origin;  /* "MCXT_RULES", or the file's path */
    unsigned line;       /* in the file, or the position in the variable; from 1 */

    /* The rest is for preload/settings alone. */
    bool has_site_id;
    uint64_t site_id;
    const struct frame_selector *frame_selectors;
    const char *program_glob; /* NULL without exe= */
};

/* Whether fn=, lib= and site= all match.  Under the same conditions as symbols_visit(). */
bool rule_matches_site(const struct rule *rule, const struct site_frames *site);

#endif
