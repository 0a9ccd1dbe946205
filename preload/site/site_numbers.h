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

#endif
