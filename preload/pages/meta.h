/* Memory for the shim's own records, apart from the program's, and returned as it empties. */
#ifndef MCXT_META_H
#define MCXT_META_H

#include "compiler.h"

#define META_ALIGNMENT 64
#define META_MAX_SIZE 4032

/* Zeroed and aligned to a cache line, or NULL.  Both may make a system call, and need the gate. */
void *meta_alloc(size_t size);
void meta_free(void *record);

/* The pages in use. */
size_t meta_bytes(void);

#endif
