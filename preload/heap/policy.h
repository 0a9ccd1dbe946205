/* What serves an allocation: a context type, auto's mix of two, or another allocator. */
#ifndef MCXT_POLICY_H
#define MCXT_POLICY_H

#include "compiler.h"

/* Live files store these numbers. */
enum policy {
    POLICY_AUTO,
    POLICY_ASET,
    POLICY_GENERATION,
    POLICY_SLAB,
    POLICY_BUMP,
    POLICY_JEMALLOC,
    POLICY_SYSTEM,
    POLICY_COUNT
};

/* The policies from POLICY_ASET to POLICY_BUMP, which name a context type. */
#define TYPE_COUNT (POLICY_BUMP - POLICY_ASET + 1)

MCXT_FAST bool policy_is_foreign(enum policy policy)
{
    return policy >= POLICY_JEMALLOC;
}

#endif
