/*
 * What the loaded modules export, read straight from their dynamic symbol tables.
 *
 * dlsym() cannot be used inside malloc: it may allocate, it clears dlerror(), and it takes
 * the loader's lock.  Nothing here does any of that.  No lock is needed because every walk
 * ends at a library that the shim needs, and the modules up to there came with the program and
 * never leave.
 */
#ifndef MCXT_EXPORTS_H
#define MCXT_EXPORTS_H

#include <link.h>

#include "compiler.h"

/* The program, the shim, libc and the loader, on the list that is the order of symbol lookup. */
const struct link_map *exports_program(void);
const struct link_map *exports_shim(void);
const struct link_map *exports_libc(void);
const struct link_map *exports_loader(void);

/* Whether the loader has added the module's bias to the addresses in its dynamic section. */
bool exports_are_relocated(const struct link_map *module);

/* Whether a module is libc or comes before it.  Later ones may have been loaded by dlopen(). */
bool exports_is_permanent(const struct link_map *module);

/* The module after this one, or NULL after libc.  Libc follows a shim that is loaded behind it. */
const struct link_map *exports_successor(const struct link_map *module);

/* The default version of a function in one module, or NULL.  Blind to exports_repoint(). */
void *exports_find(const struct link_map *module, const char *name);

/* The same in the first module, from this one to libc, that has it. */
void *exports_find_from(const struct link_map *module, const char *name);

/* Before glibc 2.34, dlopen() and its kin are in a library that may come after libc. */
void *exports_find_in_libdl(const char *name);

/* Whether a module that exports something refers to `name`, and leaves it to another to define. */
bool exports_lacks(const struct link_map *module, const char *name);

/*
 * Makes the loader find `target` when it looks for `name` in a permanent module from now on.
 * Leaves alone whatever is not as expected or cannot be made writable.  For one thread at a time.
 */
void exports_repoint(const struct link_map *module, const char *name, void *target);

#endif
