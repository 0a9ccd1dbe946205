/*
 * A set of address ranges, with one bit for every 4 KiB, in a tree of three levels.
 *
 * No call takes a lock.  Nodes are never freed, and come to 1/32768 of the span of addresses that
 * has ever been in the set.  Two threads must not change the same range at once.
 */
#ifndef MCXT_ADDRESS_SET_H
#define MCXT_ADDRESS_SET_H

#include "compiler.h"

/* Zeroed, it is empty. */
struct address_set {
    void *_Atomic root[64];
};

bool address_set_contains(struct address_set *set, const void *address);

/* Whether any address in the same aligned GiB has ever been in the set. */
bool address_set_has_reached(struct address_set *set, const void *address);

/* False if there was no memory for a node, in which case only part of the range is in the set. */
bool address_set_add(struct address_set *set, const void *start, size_t size);

/* Removes one address's 4 KiB.  Of the threads that do so at once, it is true for one at most. */
bool address_set_take(struct address_set *set, const void *address);

void address_set_remove(struct address_set *set, const void *start, size_t size);

#endif
