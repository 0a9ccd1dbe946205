/* jemalloc's extended calls, as the shim makes them on a jemalloc that the program has. */
#ifndef MCXT_EXTENDED_CALLS_H
#define MCXT_EXTENDED_CALLS_H

#include "compiler.h"

/* The layout of `flags` is part of jemalloc's binary interface. */
#define FLAGS_LG_ALIGNMENT 0x3f
#define FLAGS_ZERO 0x40
#define FLAGS_TCACHE 0xfff00
#define FLAGS_TCACHE_NONE 0x100
#define FLAGS_ARENA (~0xfffff)

static inline size_t flags_alignment(int flags)
{
    return (size_t)1 << (flags & FLAGS_LG_ALIGNMENT);
}

struct extended_calls {
    void *(*mallocx)(size_t size, int flags);
    void *(*rallocx)(void *pointer, size_t size, int flags);
    size_t (*xallocx)(void *pointer, size_t size, size_t extra, int flags);
    size_t (*sallocx)(const void *pointer, int flags);
    void (*dallocx)(void *pointer, int flags);
};

/* False unless `find` has them all. */
static inline bool extended_calls_find(struct extended_calls *calls, void *find(const char *name))
{
    *calls = (struct extended_calls){find("mallocx"), find("rallocx"), find("xallocx"),
                                     find("sallocx"), find("dallocx")};
    return calls->mallocx && calls->rallocx && calls->xallocx && calls->sallocx && calls->dallocx;
}

#endif
