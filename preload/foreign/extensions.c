/*
 * Calls that other allocators add to the standard ones, and that accept a block from malloc().
 * Left to a linked jemalloc or mimalloc, they would get the shim's blocks and crash.
 *
 * Where the program's allocator is a jemalloc, it still serves mallocx(), whose flags may name
 * its arenas, and the blocks that it made.  Everything else goes by the public names, which
 * need not be the shim's: a program with its own malloc() may find sdallocx() by a weak
 * reference and use it for free().  Programs that probe for all of jemalloc look for mallctl()
 * too, which is not defined here.
 */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch.h"
#include "foreign/system.h"

/* The layout of `flags` is part of jemalloc's binary interface. */
#define FLAGS_LG_ALIGNMENT 0x3f
#define FLAGS_ZERO 0x40
#define FLAGS_TCACHE 0xfff00

MCXT_EXPORT void *mallocx(size_t size, int flags);
MCXT_EXPORT void *rallocx(void *pointer, size_t size, int flags);
MCXT_EXPORT size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
MCXT_EXPORT size_t sallocx(const void *pointer, int flags);
MCXT_EXPORT void dallocx(void *pointer, int flags);
MCXT_EXPORT void sdallocx(void *pointer, size_t size, int flags);
MCXT_EXPORT size_t nallocx(size_t size, int flags);

enum linked_call {
    MALLOCX,
    RALLOCX,
    XALLOCX,
    SALLOCX,
    DALLOCX,
    LINKED_CALLS
};

/* The linked jemalloc's version of a call, or NULL. */
static void *linked(enum linked_call call)
{
    static const char names[LINKED_CALLS][8] = {"mallocx", "rallocx", "xallocx", "sallocx",
                                                "dallocx"};
    static void *_Atomic functions[LINKED_CALLS];
    static atomic_bool looked;
    if (unlikely(!atomic_load_explicit(&looked, memory_order_acquire))) {
        for (size_t i = 0; i < LINKED_CALLS; i++)
            functions[i] = system_extension(names[i]);
        looked = true;
    }
    return atomic_load_explicit(&functions[call], memory_order_relaxed);
}

/* The same, but NULL also for a block that the linked jemalloc did not make. */
static void *linked_for(enum linked_call call, const void *pointer)
{
    void *function = linked(call);
    return function && !shim_owns(pointer) && !system_is_stray(pointer) ? function : NULL;
}

static void *allocate_by_public_names(size_t size, int flags)
{
    size_t alignment = (size_t)1 << (flags & FLAGS_LG_ALIGNMENT);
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
    __typeof__(mallocx) *theirs = linked(MALLOCX);
    return theirs ? theirs(size, flags) : allocate_by_public_names(size, flags);
}

void *rallocx(void *pointer, size_t size, int flags)
{
    __typeof__(rallocx) *theirs = linked_for(RALLOCX, pointer);
    if (theirs)
        return theirs(pointer, size, flags);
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
    __typeof__(xallocx) *theirs = linked_for(XALLOCX, pointer);
    return theirs ? theirs(pointer, size, extra, flags) : malloc_usable_size(pointer);
}

size_t sallocx(const void *pointer, int flags)
{
    __typeof__(sallocx) *theirs = linked_for(SALLOCX, pointer);
    return theirs ? theirs(pointer, flags) : malloc_usable_size((void *)pointer);
}

void dallocx(void *pointer, int flags)
{
    __typeof__(dallocx) *theirs = linked_for(DALLOCX, pointer);
    if (theirs)
        theirs(pointer, flags);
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
