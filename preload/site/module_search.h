/*
 * Questions about every loaded module, those from dlopen() included.  Unlike exports.h, these
 * take the loader's locks, so they are not for use inside malloc.
 */
#ifndef MCXT_MODULE_SEARCH_H
#define MCXT_MODULE_SEARCH_H

#include <link.h>

/* The module that an address is in, or NULL. */
const struct link_map *module_search_at(const void *address);

/*
 * The first module loaded later than `after` that defines `name`, or NULL.  The shim, libc and
 * the `caller` that is looking for it, which may be NULL, do not count.
 */
const struct link_map *module_search_definer(const char *name, const struct link_map *after,
                                             const struct link_map *caller);

#endif
