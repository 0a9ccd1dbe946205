/* Zeroing for calloc, without making pages resident that the program may never touch. */
#ifndef MCXT_CLEAR_H
#define MCXT_CLEAR_H

#include <string.h>

#include "compiler.h"

/*
 * The pages at a chunk's ends are shared with its neighbours, so below this there is little to
 * save.
 */
#define CLEAR_BY_PAGE_MIN (16 * KIB)

void clear_by_page(char *start, size_t size);

/* For memory that has been used before.  Writes only to pages that are not zero already. */
MCXT_FAST void *clear_used(void *start, size_t size)
{
    if (likely(size < CLEAR_BY_PAGE_MIN))
        return memset(start, 0, size);
    clear_by_page(start, size);
    return start;
}

/* The same for a large chunk.  If it is vast and was little used, it is discarded instead. */
void clear_large(char *start, size_t size);

#endif
