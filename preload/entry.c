/*
 * glibc's allocation family.
 *
 * Each entry point takes its caller's frame itself and none calls another, so that a site
 * starts in the program, and so that a second interposer never sees one call twice.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "allocate.h"
#include "check/check.h"
#include "dispatch.h"
#include "foreign/jemalloc.h"
#include "heap/refill.h"
#include "process.h"
#include "release.h"
#include "resize.h"
#include "site/site_tree.h"

MCXT_EXPORT void *malloc(size_t size)
{
    void *chunk;
    if (likely(allocate_at_once(fast_heap, size, &chunk)))
        return chunk;
    return allocate_from(size, CALLER_FRAME());
}

MCXT_EXPORT void free(void *pointer)
{
    release(pointer);
}

MCXT_EXPORT void *calloc(size_t count, size_t each)
{
    site_note_calloc(each, (uintptr_t)__builtin_return_address(0));
    size_t size;
    if (unlikely(__builtin_mul_overflow(count, each, &size)))
        return out_of_memory();
    void *chunk;
    if (likely(allocate_at_once(fast_heap, size, &chunk)))
        return memset(chunk, 0, size);

    /* Only an allocator that knows where the pages came from can leave them untouched. */
    if (unlikely(size > MEDIUM_MAX || !fast_heap->is_plain))
        return allocate_any(&(struct request){size, CHUNK_ALIGNMENT, true, CALLER_FRAME()});
    chunk = allocate_from(size, CALLER_FRAME());
    return chunk ? memset(chunk, 0, size) : NULL;
}

MCXT_EXPORT void *realloc(void *pointer, size_t size)
{
    void *chunk;
    if (!pointer && allocate_at_once(fast_heap, size, &chunk))
        return chunk;
    struct frame frame = CALLER_FRAME();
    return pointer ? resize(pointer, size, frame.pc, frame.sp, frame.fp)
                   : allocate_from(size, frame);
}

/* As in glibc's memalign(), an alignment that is no power of two is rounded up to one. */
static void *allocate_aligned(size_t alignment, size_t size, struct frame frame)
{
    if (alignment <= CHUNK_ALIGNMENT) {
        void *chunk;
        return allocate_at_once(fast_heap, size, &chunk) ? chunk : allocate_from(size, frame);
    }
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_any(&(struct request){size, (size_t)1 << ceil_log2(alignment), false, frame});
}

MCXT_EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER_FRAME());
}

MCXT_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER_FRAME());
}

MCXT_EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *chunk = allocate_aligned(alignment, size, CALLER_FRAME());
    if (!chunk)
        return ENOMEM;
    *result = chunk;
    return 0;
}

MCXT_EXPORT void *valloc(size_t size)
{
    return allocate_aligned(os_page_size(), size, CALLER_FRAME());
}

MCXT_EXPORT void *pvalloc(size_t size)
{
    if (size > REQUEST_MAX)
        return out_of_memory();
    return allocate_aligned(os_page_size(), align_up(size, os_page_size()), CALLER_FRAME());
}

/* Some programs ask after every malloc and before every free.  Like glibc's, it checks little. */
MCXT_EXPORT size_t malloc_usable_size(void *pointer)
{
    const struct span *span = address_map_get(pointer);
    if (likely(span && word_method(span->word) == METHOD_SLAB && !process.settings.check))
        return word_value(span->word);
    return shim_usable_size(pointer);
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's other names for the same calls. */
MCXT_EXPORT void *__libc_malloc(size_t) ALIAS_OF(malloc);
MCXT_EXPORT void *__libc_calloc(size_t, size_t) ALIAS_OF(calloc);
MCXT_EXPORT void *__libc_realloc(void *, size_t) ALIAS_OF(realloc);
MCXT_EXPORT void *__libc_memalign(size_t, size_t) ALIAS_OF(memalign);
MCXT_EXPORT void *__libc_valloc(size_t) ALIAS_OF(valloc);
MCXT_EXPORT void *__libc_pvalloc(size_t) ALIAS_OF(pvalloc);
MCXT_EXPORT void __libc_free(void *) ALIAS_OF(free);
MCXT_EXPORT void cfree(void *) ALIAS_OF(free);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

size_t shim_usable_size(void *pointer)
{
    if (!pointer)
        return 0;
    if (unlikely(process.settings.check))
        return check_usable_size(pointer);
    return usable_size_unchecked(pointer, address_map_get(pointer));
}

bool shim_owns(const void *pointer)
{
    return address_map_get(pointer) || jemalloc_owns(pointer) ||
           (process.settings.check && check_owns(pointer));
}
