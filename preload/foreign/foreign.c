#include "foreign/foreign.h"

#include <errno.h>
#include <string.h>

#include "foreign/jemalloc.h"
#include "foreign/system.h"
#include "pages/page_heap.h"

static void *allocate_in_system(size_t size, size_t alignment, bool zeroed)
{
    if (alignment == CHUNK_ALIGNMENT)
        return zeroed ? system_calloc(1, size) : system_malloc(size);
    void *chunk = system_memalign(alignment, size);
    return chunk && zeroed ? memset(chunk, 0, size) : chunk;
}

enum heap_result foreign_allocate(enum policy policy, size_t size, size_t alignment, bool zeroed,
                                  void **chunk)
{
    *chunk = NULL;
    if (policy == POLICY_JEMALLOC) {
        if (!gate_enter())
            return HEAP_REFUSED;
        *chunk = jemalloc_allocate(size, alignment, zeroed);
        gate_leave();
    }
    if (!*chunk && (policy == POLICY_SYSTEM || jemalloc_is_unusable()))
        *chunk = allocate_in_system(size, alignment, zeroed);
    return *chunk ? HEAP_DONE : HEAP_FAILED;
}

/* Stops the program if the pointer is a bad one into the shim's own memory. */
static bool is_jemallocs(const void *pointer)
{
    if (jemalloc_owns(pointer))
        return true;
    if (unlikely(pages_was_released(pointer)))
        chunk_misused(CHUNK_IS_FREE, pointer);
    if (unlikely(pages_is_in_mapping(pointer)))
        chunk_misused(CHUNK_IS_INVALID, pointer);
    return false;
}

bool foreign_free(void *pointer)
{
    if (!is_jemallocs(pointer)) {
        int saved = errno; /* glibc before 2.33, and jemalloc, do not keep it. */
        system_free(pointer);
        errno = saved;
        return true;
    }
    if (!gate_enter())
        return false;
    jemalloc_free(pointer);
    gate_leave();
    return true;
}

enum heap_result foreign_resize(void **pointer, size_t size)
{
    void *resized;
    if (!is_jemallocs(*pointer)) {
        resized = system_realloc(*pointer, size);
    } else if (gate_enter()) {
        resized = jemalloc_reallocate(*pointer, size);
        gate_leave();
    } else {
        return HEAP_REFUSED;
    }
    if (resized)
        *pointer = resized;
    return resized ? HEAP_DONE : HEAP_FAILED;
}

size_t foreign_usable_size(void *pointer)
{
    return is_jemallocs(pointer) ? jemalloc_usable_size(pointer) : system_usable_size(pointer);
}
