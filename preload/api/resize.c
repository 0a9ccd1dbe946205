/*
 * The way of a realloc:
 *
 *     check's padding -> address map -> in place, by the chunk's owner -> the modes' notes
 *                                    -> or else a malloc, a copy and a free
 *
 * resize(), at the end, first deals with the calls that need none of those steps but the copy.
 */
#include "api/resize.h"

#include <string.h>

#include "api/allocate.h"
#include "api/process.h"
#include "api/release.h"
#include "foreign/foreign.h"
#include "heap/large.h"
#include "modes/background/background.h"
#include "modes/check/check.h"
#include "modes/watch/watch.h"
#include "place/placement.h"

/* A chunk of the shim's own, as realloc finds it. */
struct old_chunk {
    struct span *span; /* NULL for a small slab's, if nobody has had to look */
    char *chunk;
    size_t usable;
};

/*
 * How much of a chunk may be spare, for it to grow into or since it shrank.  A small or packed one
 * gets a larger part, because it has to be copied to grow at all.
 */
MCXT_FAST size_t spare_room(struct old_chunk old)
{
    if (unlikely(old.span && !span_is_aset(old.span) && !span_is_block(old.span)))
        return large_spare_room(old.usable);
    bool must_move = !old.span || old.usable <= SMALL_MAX || span_word(old.span) & CHUNK_PACKED;
    return must_move ? old.usable / 4 : old.usable / 16;
}

MCXT_FAST bool is_near_enough(struct old_chunk old, size_t size)
{
    return size <= old.usable && old.usable - size < spare_room(old) + CHUNK_MIN;
}

/* A chunk that grows by little will do so again: give it room to, and skip most of the calls. */
MCXT_FAST size_t room_to_grow(struct old_chunk old, size_t size)
{
    size_t roomy = old.usable + spare_room(old);
    if (size <= old.usable || size >= roomy)
        return 0;
    return (process.has_rules ? placement_limit_growth(size, roomy) : roomy) - size;
}

/* NULL, with nothing changed, if there is no memory. */
MCXT_FAST void *move(void *pointer, size_t old_size, const struct request *request)
{
    void *moved;
    if (!cache_take_small(inline_cache, request->size + request->room_to_grow, &moved))
        moved = allocate_request(request);
    if (unlikely(!moved))
        return NULL;
    /* NOLINTNEXTLINE(*NonNullParamChecker): realloc(NULL) is a malloc, and does not come here. */
    memcpy(moved, pointer, min_size(old_size, request->size));
    release(pointer);
    return moved;
}

static MCXT_SLOW void *resize_foreign(void *pointer, const struct request *request, unsigned modes)
{
    void *resized = pointer;
    if (modes & MODE_WATCH)
        watch_forget_for_resize(pointer);
    enum heap_result result = foreign_resize(&resized, request->size);
    if (modes & MODE_WATCH)
        watch_note_resized(resized, request->size, resized != pointer, request->frame);
    if (result == HEAP_DONE)
        return resized;
    size_t usable = foreign_usable_size(pointer);
    if (request->size <= usable)
        return pointer;
    return result == HEAP_REFUSED ? move(pointer, usable, request) : out_of_memory();
}

/* The chunk's address, which only a large one can change; or NULL if it has to be copied. */
MCXT_FAST char *resize_in_place(struct old_chunk old, size_t size, size_t *room)
{
    bool is_large = !span_is_block(old.span);
    if (!is_large && is_near_enough(old, size))
        return old.chunk;
    *room = room_to_grow(old, size);
    if (unlikely(is_large))
        return large_resize(old.span, size);
    return heap_resize(old.span, old.chunk, size + *room) ? old.chunk : NULL;
}

MCXT_FAST struct old_chunk identify(struct span *span, char *chunk)
{
    if (likely(span_is_block(span)))
        return (struct old_chunk){span, chunk, block_accept(span, chunk)};
    large_verify(span, chunk);
    return (struct old_chunk){span, chunk, large_usable_size(span)};
}

static MCXT_SLOW void *resize_any(void *pointer, size_t size, uintptr_t pc, uintptr_t sp,
                                  uintptr_t fp)
{
    struct request request = {size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}};
    unsigned modes = process_modes();
    if (unlikely(size == 0)) {
        release(pointer);
        return NULL;
    }
    if (unlikely(size > REQUEST_MAX))
        return out_of_memory();
    struct span *checked = modes & MODE_CHECK ? verify_allocation(pointer) : NULL;
    struct span *span = checked ? checked : address_map_get(pointer);
    if (unlikely(!span))
        return resize_foreign(pointer, &request, modes);

    size_t offset = checked ? check_offset_of(pointer) : 0;
    size_t needed = offset ? check_padded_size(offset, size) : size;
    struct old_chunk old = identify(span, (char *)pointer - offset);
    char *chunk = resize_in_place(old, needed, &request.room_to_grow);
    if (!chunk) {
        void *moved = move(pointer, offset ? check_size_of(pointer) : old.usable, &request);
        if (likely(moved) || needed > old.usable)
            return moved;
        chunk = old.chunk; /* Shrinking never fails on glibc. */
    }

    if (unlikely(modes & MODE_WATCH)) {
        watch_forget_for_resize(chunk);
        watch_note_resized(chunk, size, chunk != old.chunk, request.frame);
    }
    if (unlikely(modes & MODE_BACKGROUND))
        background_end_call(false, pc);
    return offset ? check_enclose(chunk, offset, size, site_get(request.frame)) : chunk;
}

/* A small slab's chunk cannot change size, so it needs none of the steps in between. */
static MCXT_SLOW void *move_small(void *pointer, size_t size, size_t usable, uintptr_t pc,
                                  uintptr_t sp, uintptr_t fp)
{
    struct request request = {size, CHUNK_ALIGNMENT, .frame = {pc, sp, fp}};
    request.room_to_grow = room_to_grow((struct old_chunk){NULL, pointer, usable}, size);
    void *moved = move(pointer, usable, &request);
    return likely(moved) || size > usable ? moved : pointer;
}

static MCXT_SLOW void *resize_medium(void *pointer, size_t size, uintptr_t pc, uintptr_t sp,
                                     uintptr_t fp)
{
    struct span *span = address_map_get(pointer);
    size_t usable = aset_accept(span, pointer);
    if (likely(usable) && is_near_enough((struct old_chunk){span, pointer, usable}, size))
        return pointer;
    return resize_any(pointer, size, pc, sp, fp);
}

/* Most calls leave the chunk as it is, or move a small one.  Those go no further than this. */
void *resize(void *pointer, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct thread_cache *cache = inline_cache;
    if (unlikely(size - 1 >= MEDIUM_MAX || cache == &no_cache))
        return resize_any(pointer, size, pc, sp, fp);
    size_t usable = cache_small_size(cache, pointer);
    if (!usable)
        return resize_medium(pointer, size, pc, sp, fp);
    return is_near_enough((struct old_chunk){NULL, pointer, usable}, size)
               ? pointer
               : move_small(pointer, size, usable, pc, sp, fp);
}
