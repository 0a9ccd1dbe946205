/*
 * MCXT_CHECK, which finds the program's heap bugs.  The pipelines ask for a padded chunk, and put
 * the allocation inside it as guard.h shows.  Other allocators' chunks are left as they are.
 */
#ifndef MCXT_CHECK_H
#define MCXT_CHECK_H

#include "modes/check/guard.h"
#include "modes/check/quarantine.h"
#include "modes/check/verify.h"

/* `offset` is from the chunk to the allocation, and is the alignment that was asked for. */
MCXT_FAST size_t check_padded_size(size_t offset, size_t size)
{
    return offset + size_with_sentinel(size);
}

/* Makes an allocation of `size` bytes, at `offset` in a chunk that has room for it. */
MCXT_FAST char *check_enclose(char *chunk, size_t offset, size_t size, const struct site_node *site)
{
    char *pointer = chunk + offset;
    guard_set_live(guard_of(pointer), size, offset, site);
    sentinel_write(pointer, size);
    return pointer;
}

/* These two are for a pointer that verify_allocation() has accepted. */

MCXT_FAST size_t check_offset_of(const char *pointer)
{
    return extent_offset(guard_of(pointer)->extent);
}

MCXT_FAST size_t check_size_of(const char *pointer)
{
    return extent_size(guard_of(pointer)->extent);
}

#endif
