/* What MCXT_CHECK says when it stops the program. */
#ifndef MCXT_FAULT_H
#define MCXT_FAULT_H

#include "site/site_tree.h"

/*
 * One line with the fault, the address and the site, which may be NULL; then abort().  Call it
 * with no lock held, since the program's handler for SIGABRT may allocate.
 */
MCXT_COLD _Noreturn void fault_report(const char *fault, const void *pointer,
                                      const struct site_node *site);

/* The same, for a stray write at `offset` from the start of an allocation of `size` bytes. */
MCXT_COLD _Noreturn void fault_report_write(const char *fault, const void *pointer,
                                            const struct site_node *site, size_t offset,
                                            size_t size);

/* The offset of the first byte from `offset` on that is not `expected`.  There must be one. */
size_t fault_find_change(const char *pointer, size_t offset, uint8_t expected);

#endif
