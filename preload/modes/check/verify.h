/* Deciding whether a pointer from the program is a live, undamaged allocation. */
#ifndef MCXT_VERIFY_H
#define MCXT_VERIFY_H

#include "pages/span.h"

/* Call once. */
void verify_start(bool expects_system_pointers);

/* As address_map_get(), but also for a pointer that its guard has pushed off a first page. */
struct span *verify_find_span(const char *pointer);

/* The allocation's span, or NULL if the pointer is another allocator's.  Else stops the program. */
struct span *verify_allocation(const char *pointer);

#endif
