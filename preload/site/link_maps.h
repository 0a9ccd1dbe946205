/* The loader's list of objects, searched without its lock, for a glibc before 2.35. */
#ifndef MCXT_LINK_MAPS_H
#define MCXT_LINK_MAPS_H

#include <link.h>

#include "compiler.h"

/*
 * The object whose dynamic section is the first at or above `address`, among those that start
 * at or below it; or NULL.  Linkers put code before that section, so it is the only object that
 * can have code there.
 */
const struct link_map *link_maps_find(uintptr_t address);

/* Whether `entry`, which may have been freed, is on the list with this bias and dynamic section. */
bool link_maps_have(const struct link_map *entry, uintptr_t bias, uintptr_t dynamic);

#endif
