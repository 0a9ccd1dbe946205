/*
 * bump: chunks of any size, laid down in order of birth, with no header.
 *
 * Over a plain block source a chunk is nothing but its bytes, and only a reset releases it.
 * A packed block also marks the first and last granule of each live chunk in two bitmaps,
 * which cost 1.6%.  From those come a chunk's size, whether a pointer is a chunk at all, and
 * where the holes are, so packed chunks can be freed.  As in a generation, their space is
 * reused only when the whole block is free.
 */
#ifndef MCXT_BUMP_H
#define MCXT_BUMP_H

#include "context.h"

struct bump {
    struct mcxt_context base;
    struct block *lists[1];
    char *next; /* the unused part of the current block */
    char *end;
};

extern const struct context_methods bump_methods;

#endif
