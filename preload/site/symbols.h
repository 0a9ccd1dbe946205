/*
 * Function names, from a module's dynamic and static symbol tables.
 *
 * This opens the module's file, so call it only when a setting asks for names.  Nothing
 * here calls malloc, keeps a descriptor or changes errno.  The caller serialises all calls.
 */
#ifndef MCXT_SYMBOLS_H
#define MCXT_SYMBOLS_H

#include "site/module.h"

/* Returns true to stop.  `name` lasts only for the call. */
typedef bool symbol_visitor(const char *name, void *argument);

/*
 * Offers each name of the function that contains `offset` (an address less the module's
 * bias), the best one to print first.  Aliases count, and a C++ name comes as plain
 * `space::name` and as mangled.  A part that the compiler split off, such as `name.cold`,
 * also comes as `name`.  A name may come twice.  True if the visitor stopped.
 */
bool symbols_visit(const struct module *module, uintptr_t offset, symbol_visitor *visit,
                   void *argument);

#endif
