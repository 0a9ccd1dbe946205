/*
 * Annotations for Valgrind and AddressSanitizer.  In a release build they compile to nothing.
 *
 * Only a block's header and the bytes that the program asked for are accessible.  The library has
 * to read the rest, so it is never compiled with the sanitizer, and it turns Valgrind's reports off
 * while it works.
 */
#ifndef MCXT_ANNOTATE_H
#define MCXT_ANNOTATE_H

#include "compiler.h"

/* NOLINTBEGIN(bugprone-macro-parentheses,misc-unused-parameters) */

#ifdef MCXT_CHECKING
#define IS_CHECKING true
#define ANNOTATION(declaration) void declaration;
#else
#define IS_CHECKING false
#define ANNOTATION(declaration)                                                                    \
    MCXT_FAST void declaration                                                                     \
    {                                                                                              \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

/*
 * Valgrind reports nothing between these two, which may nest.  The only code of the program's that
 * runs in between is a block source, which is not allowed to longjmp() or throw.
 */
ANNOTATION(annotate_ignore_begin(void))
ANNOTATION(annotate_ignore_end(void))

ANNOTATION(annotate_context_created(const void *context))
ANNOTATION(annotate_context_reset(const void *context))
ANNOTATION(annotate_context_deleted(const void *context))

/* Call this before writing the first `header` bytes, which are all that stays accessible. */
ANNOTATION(annotate_block_acquired(const void *context, void *block, size_t header, size_t size))
ANNOTATION(annotate_block_released(const void *context, void *block, size_t size))

ANNOTATION(annotate_chunk_allocated(const void *context, void *chunk, size_t size))
ANNOTATION(annotate_chunk_resized(const void *context, void *chunk, size_t old_size, size_t size))
ANNOTATION(annotate_chunk_freed(const void *context, void *chunk, size_t size))

/* Make a range accessible but uninitialized, or inaccessible. */
ANNOTATION(annotate_undefined(void *start, size_t size))
ANNOTATION(annotate_no_access(void *start, size_t size))

/* NOLINTEND(bugprone-macro-parentheses,misc-unused-parameters) */

#ifndef MCXT_CHECKING
#pragma GCC diagnostic pop
#endif

#endif
