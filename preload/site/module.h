/*
 * The ELF objects that return addresses lie in.
 *
 * Nothing here calls malloc, takes a loader lock or changes errno.  The caller
 * serialises all calls.
 */
#ifndef MCXT_MODULE_H
#define MCXT_MODULE_H

#include "compiler.h"

/* A record lasts, unchanged, for the life of the process, even if its object is unloaded. */
struct module {
    uint64_t identity;    /* the same on every run: from the build ID, else the file name */
    uintptr_t bias;       /* an address in the process, less the same address in the file */
    const char *path;     /* as it was loaded or executed, so it may be relative */
    const char *name;     /* the last part of the path */
    const char *build_id; /* in hexadecimal; empty if there is none */
    bool is_permanent;    /* known never to be unloaded */
};

/*
 * NULL for generated code, or once the bounded table is full.  Only maps memory.  The object
 * must stay loaded during the call, as one with a frame on the caller's stack does.
 */
const struct module *module_at(uintptr_t address);

/* Call after dlclose().  True if a module that module_at() returned has gone since last time. */
bool module_forget_unloaded(void);

#endif
