#include "modes/check/verify.h"

#include "foreign/jemalloc.h"
#include "heap/block.h"
#include "heap/large.h"
#include "modes/check/fault.h"
#include "modes/check/guard.h"

static bool is_system_in_use;

void verify_start(bool expects_system_pointers)
{
    is_system_in_use = expects_system_pointers;
}

static MCXT_COLD _Noreturn void report_freed(const char *pointer, const struct site_node *site)
{
    fault_report("double free or use after free", pointer, site);
}

/* What the heap itself knows of an address in a span that is in use. */
static enum chunk_state state_of(const struct span *span, const char *chunk)
{
    if (!span_is_block(span))
        return chunk == large_chunk(span) ? CHUNK_IS_LIVE : CHUNK_IS_INVALID;
    return block_inspect(span, chunk).state;
}

/* For a pointer into the shim's memory that has no live guard. */
static MCXT_COLD _Noreturn void diagnose(const struct span *span, const char *pointer)
{
    const struct guard *guard = guard_of(pointer);
    if ((uintptr_t)pointer % CHUNK_ALIGNMENT != 0)
        chunk_misused(CHUNK_IS_INVALID, pointer);
    if (os_is_readable(guard) && guard_is_freed(guard))
        report_freed(pointer, guard_site(guard));
    if (word_method(span_word(span)) == 0)
        report_freed(pointer, NULL);
    enum chunk_state state =
        pointer == span->start ? CHUNK_IS_INVALID : state_of(span, (const char *)guard);
    if (state == CHUNK_IS_LIVE)
        fault_report("the memory before this chunk was overwritten", pointer, NULL);
    chunk_misused(state, pointer);
}

/*
 * Freed memory may have left the address map, and the system allocator would crash on it.
 * Asking the kernel is too slow where that allocator is in daily use, so there only pointers
 * that look like those of large allocations are tried.
 */
static MCXT_SLOW void verify_foreign(const char *pointer)
{
    const struct guard *guard = guard_of(pointer);
    if ((uintptr_t)pointer % CHUNK_ALIGNMENT != 0 || jemalloc_owns(pointer) ||
        (is_system_in_use && (uintptr_t)guard % BLOCK_UNIT != 0))
        return;
    if (!os_is_readable(guard)) {
        if (!os_is_readable(pointer))
            fault_report("double free or invalid pointer (not mapped)", pointer, NULL);
    } else if (guard->extent == guard_freed_extent(guard) && guard_is_freed(guard)) {
        report_freed(pointer, guard_site(guard));
    }
}

struct span *verify_find_span(const char *pointer)
{
    struct span *span = address_map_get(pointer);
    if (likely(span) || (uintptr_t)pointer % BLOCK_UNIT != 0)
        return span;

    /* Only the first page of a mapping is in the map. */
    span = address_map_get(pointer - BLOCK_UNIT);
    return span && (span->kind == SPAN_MAPPING || span->kind == SPAN_STANDALONE) &&
                   span->start == pointer - BLOCK_UNIT
               ? span
               : NULL;
}

struct span *verify_allocation(const char *pointer)
{
    struct span *span = verify_find_span(pointer);
    if (unlikely(!span)) {
        verify_foreign(pointer);
        return NULL;
    }
    /* It stands in for a chunk of jemalloc's, or is older than the settings, and has no guard. */
    if (unlikely(span->kind == SPAN_STANDALONE && pointer == span->start))
        return NULL;
    const struct guard *guard = guard_of(pointer);
    if (unlikely((uintptr_t)pointer % CHUNK_ALIGNMENT != 0 || word_method(span_word(span)) == 0 ||
                 pointer == span->start || !guard_is_live(guard)))
        diagnose(span, pointer);
    size_t size = extent_size(guard->extent);
    if (unlikely(!sentinel_is_intact(pointer, size)))
        fault_report_write("write past the end", pointer, guard_site(guard),
                           fault_find_change(pointer, size, (uint8_t)SENTINEL_WORD), size);
    return span;
}
