/* The ledger's records of sites and their modules.  All of this needs a ledger. */
#ifndef MCXT_SITE_NUMBERS_H
#define MCXT_SITE_NUMBERS_H

#include "site/site_tree.h"

/* The number of a site, which is entered if need be; or 0 if there is no room.  Needs site_lock. */
uint32_t site_number(struct site_node *node);

/* The same for the site at `frame`.  Needs the gate, and takes the lock if it must. */
uint32_t site_number_at(struct frame frame);

/* NULL if there is no such number. */
const struct site_node *site_of_number(uint32_t number);

/* Generated code has many addresses and is no part of a site, so its callee stands for it. */
static inline struct site_node *site_stand_in(struct site_node *node)
{
    return node->module ? node : node->parent;
}

struct site_lesson {
    uint8_t lifetime; /* an enum lifetime */
    bool in_cohort;
};

/*
 * Both take a stand-in.  The second needs the gate, and replaces what the site's record says.  It
 * only tries site_lock, so a site that has no record yet may have to wait for its first sample.
 */
struct site_lesson site_lesson(const struct site_node *node);
void site_set_lesson(struct site_node *node, struct site_lesson latest);

#endif
