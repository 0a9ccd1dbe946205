/*
 * libmcxt: memory contexts.
 *
 * A context takes blocks from malloc and cuts them into chunks.  Contexts form a tree, and
 * resetting or deleting one releases everything below it at once.  A context belongs to
 * one thread at a time.
 */
#ifndef MCXT_H
#define MCXT_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef MCXT_BUILDING_LIBRARY
#define MCXT_API __attribute__((visibility("default")))
#else
#define MCXT_API
#endif

typedef struct mcxt_context mcxt_context;

/*
 * Each creates a context under `parent`, or a root if that is NULL, and returns NULL when
 * out of memory.  `name` is not copied.
 */

/* For general use: freed space is merged and reused. */
MCXT_API mcxt_context *mcxt_aset_create(mcxt_context *parent, const char *name);

/* For chunks that die together or in order of birth: space is reused a block at a time. */
MCXT_API mcxt_context *mcxt_generation_create(mcxt_context *parent, const char *name);

/* For chunks of at most `chunk_size` bytes, which may be up to 1 MiB. */
MCXT_API mcxt_context *mcxt_slab_create(mcxt_context *parent, const char *name, size_t chunk_size);

/* For chunks that only reset or delete releases.  They have no header, so never pass one to
 * a function that takes a chunk. */
MCXT_API mcxt_context *mcxt_bump_create(mcxt_context *parent, const char *name);

/* Frees every chunk of the context and deletes its children. */
MCXT_API void mcxt_reset(mcxt_context *context);

/* The same, and then frees the context itself. */
MCXT_API void mcxt_delete(mcxt_context *context);

/* A chunk aligned as malloc's are, or NULL with errno set.  Size 0 gives a distinct chunk. */
MCXT_API void *mcxt_alloc(mcxt_context *context, size_t size);

/* Resizes within the chunk's own context.  On NULL the chunk is as it was. */
MCXT_API void *mcxt_realloc(void *chunk, size_t size);

/* Does nothing with NULL. */
MCXT_API void mcxt_free(void *chunk);

MCXT_API mcxt_context *mcxt_context_of(const void *chunk);
MCXT_API size_t mcxt_usable_size(const void *chunk);

MCXT_API mcxt_context *mcxt_parent(const mcxt_context *context);
MCXT_API const char *mcxt_name(const mcxt_context *context);

/* The bytes in the context's own blocks, used or not. */
MCXT_API size_t mcxt_held_bytes(const mcxt_context *context);

#ifdef __cplusplus
}
#endif

#endif
