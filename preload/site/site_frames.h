/* What a call site is, to rules and reports: the frames above the entry point. */
#ifndef MCXT_SITE_FRAMES_H
#define MCXT_SITE_FRAMES_H

#include "site/module.h"

/* Part of the rules format: stored site IDs depend on it. */
#define SITE_DEPTH 4

struct site_frame {
    const struct module *module;
    uintptr_t offset; /* of the return address; the call itself ends one byte earlier */
};

struct site_frames {
    uint64_t id;                          /* printed and parsed as 16 hexadecimal digits */
    unsigned depth;                       /* under SITE_DEPTH where the walk had to stop */
    struct site_frame frames[SITE_DEPTH]; /* innermost first */
};

/* Extends an ID by one frame.  Stored rules hold these IDs, so the formula can never change. */
static inline uint64_t site_id_add(uint64_t id, uint64_t module_identity, uintptr_t offset)
{
    id = (id ^ module_identity) * UINT64_C(0x9E3779B97F4A7C15);
    id = (id ^ id >> 29 ^ offset) * UINT64_C(0x9E3779B97F4A7C15);
    return id ^ id >> 29;
}

#endif
