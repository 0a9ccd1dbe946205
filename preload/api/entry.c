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

#include "api/allocate.h"
#include "api/process.h"
#include "api/release.h"
#include "api/resize.h"
#include "pages/page_tag.h"
#include "site/site_tree.h"

MCXT_FAST void *allocate_at(size_t size, struct frame frame)
{
    return allocate_size(size, frame.pc, frame.sp, frame.fp);
}

MCXT_EXPORT void *malloc(size_t size)
{
    void *chunk;
    if (likely(cache_take_small(inline_cache, size, &chunk)))
        return chunk;
    return allocate_at(size, CALLER_FRAME());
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
    if (likely(cache_take_small(inline_cache, size, &chunk)))
        return memset(chunk, 0, size);
    return allocate_request(
        &(struct request){size, CHUNK_ALIGNMENT, true, .frame = CALLER_FRAME()});
}

MCXT_EXPORT void *realloc(void *pointer, size_t size)
{
    void *chunk;
    if (!pointer && cache_take_small(inline_cache, size, &chunk))
        return chunk;
    struct frame frame = CALLER_FRAME();
    return pointer ? resize(pointer, size, frame.pc, frame.sp, frame.fp) : allocate_at(size, frame);
}

/* As in glibc's memalign(), an alignment that is no power of two is rounded up to one. */
static void *allocate_aligned(size_t alignment, size_t size, struct frame frame)
{
    if (alignment <= CHUNK_ALIGNMENT) {
        void *chunk;
        return cache_take_small(inline_cache, size, &chunk) ? chunk : allocate_at(size, frame);
    }
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_request(
        &(struct request){size, (size_t)1 << ceil_log2(alignment), .frame = frame});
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
    unsigned size_class = page_size_class(pointer);
    if (likely(size_class && !(process_modes() & MODE_CHECK)))
        return class_size(size_class);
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
