/*
 * Calls that other allocators add to the standard ones, and that accept a block from malloc().
 * Left to a linked jemalloc or mimalloc, they would get the shim's blocks and crash.
 *
 * Where the program has a jemalloc, it still serves mallocx(), whose flags may name its
 * arenas, and the blocks that it made.  Everything else goes by the public names, which
 * need not be the shim's: a program with its own malloc() may find sdallocx() by a weak
 * reference and use it for free().  Programs that probe for all of jemalloc look for mallctl()
 * too, which is not defined here.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "api/release.h"
#include "foreign/library_jemalloc.h"
#include "foreign/system.h"

MCXT_EXPORT void free_sized(void *pointer, size_t size);
MCXT_EXPORT void free_aligned_sized(void *pointer, size_t alignment, size_t size);
MCXT_EXPORT void *mallocx(size_t size, int flags);
MCXT_EXPORT void *rallocx(void *pointer, size_t size, int flags);
MCXT_EXPORT size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
MCXT_EXPORT size_t sallocx(const void *pointer, int flags);
MCXT_EXPORT void dallocx(void *pointer, int flags);
MCXT_EXPORT void sdallocx(void *pointer, size_t size, int flags);
MCXT_EXPORT size_t nallocx(size_t size, int flags);

static struct extended_calls system_calls;
static bool system_has_calls;
static atomic_bool has_looked;

static void find_system_calls(void)
{
    system_has_calls = extended_calls_find(&system_calls, system_extension);
    has_looked = true;
}

/* The calls of a jemalloc that is the system allocator, or NULL. */
static const struct extended_calls *system_jemalloc(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (unlikely(!has_looked))
        system_once(&once, find_system_calls);
    return system_has_calls ? &system_calls : NULL;
}

/* The calls of the program's jemalloc, if it has one and that made this block.  Otherwise NULL. */
static const struct extended_calls *maker_of(const void *pointer)
{
    if (shim_owns(pointer))
        return NULL;
    const struct extended_calls *calls = system_jemalloc();
    if (!calls)
        return library_jemalloc_of(pointer);
    return system_is_stray(pointer) ? NULL : calls;
}

static void *allocate_by_public_names(size_t size, int flags)
{
    size_t alignment = flags_alignment(flags);
    bool plain = alignment <= _Alignof(max_align_t) && alignment <= size;
    if (!(flags & FLAGS_ZERO))
        return plain ? malloc(size) : memalign(alignment, size);

    /* The slack is zeroed too, since a later rallocx() makes it part of the block. */
    char *block = plain ? calloc(1, size) : memalign(alignment, size);
    size_t zeroed = plain ? size : 0;
    if (block)
        memset(block + zeroed, 0, malloc_usable_size(block) - zeroed);
    return block;
}

void *mallocx(size_t size, int flags)
{
    const struct extended_calls *theirs = system_jemalloc();
    if (!theirs)
        theirs = library_jemalloc_find(flags);
    return theirs ? theirs->mallocx(size, flags) : allocate_by_public_names(size, flags);
}

void *rallocx(void *pointer, size_t size, int flags)
{
    const struct extended_calls *theirs = maker_of(pointer);
    if (theirs)
        return theirs->rallocx(pointer, size, flags);
    /* Callers take NULL to mean that the block is still theirs, which realloc(p, 0) belies. */
    if ((flags & ~FLAGS_TCACHE) == 0)
        return realloc(pointer, max_size(size, 1));

    void *moved = mallocx(size, flags);
    if (moved) {
        memcpy(moved, pointer, min_size(malloc_usable_size(pointer), size));
        free(pointer);
    }
    return moved;
}

/* Leaving the size as it is counts as a failure to resize, which every caller must expect. */
size_t xallocx(void *pointer, size_t size, size_t extra, int flags)
{
    const struct extended_calls *theirs = maker_of(pointer);
    return theirs ? theirs->xallocx(pointer, size, extra, flags) : malloc_usable_size(pointer);
}

size_t sallocx(const void *pointer, int flags)
{
    const struct extended_calls *theirs = maker_of(pointer);
    return theirs ? theirs->sallocx(pointer, flags) : malloc_usable_size((void *)pointer);
}

void dallocx(void *pointer, int flags)
{
    const struct extended_calls *theirs = maker_of(pointer);
    if (theirs)
        theirs->dallocx(pointer, flags);
    else
        free(pointer);
}

/* The size is only a hint, and a caller may have worked it out with nallocx(). */
void sdallocx(void *pointer, size_t size, int flags)
{
    (void)size;
    dallocx(pointer, flags);
}

/*
 * Programs take the answer for the room in a block from malloc(size).  That depends on where
 * the block is placed, so promise no more than was asked for.
 */
size_t nallocx(size_t size, int flags)
{
    (void)flags;
    return size <= PTRDIFF_MAX ? size : 0;
}

/* glibc's calls realloc() by name, but mimalloc's does not.  A tail call, so it adds no frame. */
MCXT_EXPORT void *reallocarray(void *pointer, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(pointer, total);
}

/*
 * C23's sized frees.  Like glibc's, from 2.43, they call free() by name, so that they suit a
 * program that defines free() and not these.
 */
void free_sized(void *pointer, size_t size)
{
    (void)size;
    free(pointer);
}

void free_aligned_sized(void *pointer, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    free(pointer);
}
