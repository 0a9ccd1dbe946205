/* The library's block source: malloc or the user's, under the limits of a context's ancestors. */
#ifndef MCXT_SOURCE_H
#define MCXT_SOURCE_H

#include "context_plain.h"

/* A checking build fills freed memory with this.  Read as a header, it has no valid method ID. */
#define CLOBBER_BYTE 0x7F

/* The context's source, or NULL if that is malloc or `context` is NULL. */
const mcxt_source *source_of(const mcxt_context *context);

/* Both update the limits of `context`, which may be NULL, and of its ancestors. */
void *source_acquire_from(const mcxt_source *source, mcxt_context *context, size_t size);
void source_release_to(const mcxt_source *source, mcxt_context *context, void *memory, size_t size);

/* NULL, with nothing changed, if it fails or the source cannot resize. */
void *source_resize(mcxt_context *context, void *block, size_t old_size, size_t size);

/* Charges bytes to those limits, even if that exceeds one.  Negate `bytes` to take them off. */
void limits_charge(mcxt_context *context, size_t bytes);

/* In a checking build, overwrites freed memory and makes it inaccessible. */
void clobber_freed(void *start, size_t size);

#endif
