/*
 * What each function of dlopen.S calls before it jumps on.  These get the caller's first three
 * arguments, and its return address as a fourth.
 */
#ifndef MCXT_FORWARD_H
#define MCXT_FORWARD_H

#include <dlfcn.h>

#include "compiler.h"

/* Comes back in two registers.  The other arguments stay as the caller gave them. */
struct forward {
    void *function;
    uintptr_t first_argument;
};

/* Link-time optimisation does not see calls from assembly. */
#define CALLED_FROM_ASSEMBLY __attribute__((used))

CALLED_FROM_ASSEMBLY struct forward before_dlopen(const char *file, int flags);
CALLED_FROM_ASSEMBLY struct forward before_dlmopen(Lmid_t space, const char *file, int flags);
CALLED_FROM_ASSEMBLY struct forward before_dlsym(void *handle, const char *name, uintptr_t unused,
                                                 const void *caller);
CALLED_FROM_ASSEMBLY struct forward before_dlvsym(void *handle, const char *name,
                                                  const char *version);

#endif
