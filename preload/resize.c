#include "resize.h"

#include <string.h>

#include "allocate.h"
#include "aset.h"
#include "check/check.h"
#include "foreign/jemalloc.h"
#include "foreign/system.h"
#include "heap/large.h"
#include "heap/refill.h"
#include "process.h"
#include "release.h"

/* A chunk that cannot be cut down is copied once it would waste more than this fraction. */
#define WASTE_DIVISOR 4

void *resize_foreign(void *pointer, size_t size)
{
    if (!foreign_is_jemallocs(pointer))
        return system_realloc(pointer, size);
    void *resized = jemalloc_reallocate(pointer, size);
    return resized ? resized : out_of_memory();
}

static bool resize_in_aset(struct span *span, void *pointer, const struct chunk_ref *chunk,
                           size_t size)
{
    if (size <= chunk->usable) {
        void *rest = aset_split(chunk->block, chunk->offset, size);
        if (rest)
            block_free_biased(span, rest);
        return true;
    }
    if (size > MEDIUM_MAX || !aset_extend(chunk->block, chunk->offset, size))
        return false;
    lane_note_written(fast_heap, span, pointer, size, CHUNK_ALIGNMENT);
    return true;
}

static bool resize_in_block(struct span *span, void *pointer, const struct chunk_ref *chunk,
                            size_t size)
{
    if (word_method(chunk->word) == METHOD_ASET && span_is_biased_to(span, fast_heap))
        return resize_in_aset(span, pointer, chunk, size);
    return size <= chunk->usable &&
           chunk->usable - size < max_size(chunk->usable / WASTE_DIVISOR, CHUNK_MIN);
}

static void *move(void *pointer, size_t usable, size_t size, struct frame frame)
{
    struct slab *slab = ready_slab(size);
    void *moved = slab ? slab_take(slab) : allocate_from(size, frame);
    if (unlikely(!moved))
        return size <= usable ? pointer : NULL; /* Shrinking never fails on glibc. */
    memcpy(moved, pointer, min_size(usable, size));
    release(pointer);
    return moved;
}

void *resize(void *pointer, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct span *span = address_map_get(pointer);
    if (unlikely(size == 0)) {
        release_any(pointer, span);
        return NULL;
    }
    if (unlikely(size > REQUEST_MAX))
        return out_of_memory();
    if (unlikely(process.settings.check))
        return check_resize(pointer, size, (struct frame){pc, sp, fp});
    if (unlikely(!span))
        return resize_foreign(pointer, size);

    size_t usable;
    if (likely(span_is_block(span))) {
        struct chunk_ref chunk = chunk_identify(span, pointer);
        if (unlikely(span_owner(span) & OWNER_REMOTE) && chunk_is_remote(span, pointer))
            chunk_misused(CHUNK_IS_FREE, pointer);
        if (resize_in_block(span, pointer, &chunk, size))
            return pointer;
        usable = chunk.usable;
    } else {
        large_verify(span, pointer);
        void *resized = large_resize(span, size);
        if (resized)
            return resized;
        usable = span->size;
    }
    return move(pointer, usable, size, (struct frame){pc, sp, fp});
}
