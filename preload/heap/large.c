#include "heap/large.h"

#include <string.h>

#include "pages/ledger_entries.h"
#include "pages/page_heap.h"
#include "pages/standalone.h"

/* A mapping that grows gets this fraction extra, untouched, to spare it an mremap every page. */
#define GROWTH_SLACK_DIVISOR 16

static void *make_chunk(struct span *span, struct arena *arena)
{
    span->word = word_make(METHOD_DEDICATED | CHUNK_PACKED, 0, 0);
    span->arena = arena;
    return span->start;
}

enum heap_result large_allocate(struct arena *arena, size_t size, bool zeroed, void **chunk)
{
    if (!gate_enter())
        return HEAP_REFUSED;
    size_t dirty;
    struct span *span = pages_acquire(align_up(size, BLOCK_UNIT), 0, &dirty);
    if (span) {
        arena_account_large(arena, (ptrdiff_t)span->size);
        entry_publish(span, LEDGER_LARGE, arena->number, policy_type(arena->policy, CLASS_MIXED));
    }
    gate_leave();
    if (!span)
        return HEAP_FAILED;

    *chunk = memset(make_chunk(span, arena), 0, min_size(dirty, zeroed ? size : sizeof(mark_word)));
    return HEAP_DONE;
}

void *large_allocate_standalone(size_t size, size_t alignment)
{
    struct span *span = standalone_acquire(size, alignment);
    return span ? make_chunk(span, &common_arena) : NULL;
}

void large_verify(const struct span *span, const void *pointer)
{
    if (word_method(span->word) != METHOD_DEDICATED)
        chunk_misused((uintptr_t)pointer % CHUNK_ALIGNMENT ? CHUNK_IS_INVALID : CHUNK_IS_FREE,
                      pointer);
    if (pointer != span->start)
        chunk_misused(CHUNK_IS_INVALID, pointer);
}

bool large_free(struct span *span)
{
    if (span->kind == SPAN_STANDALONE) {
        standalone_release(span);
        return true;
    }
    if (!gate_enter())
        return false;
    arena_account_large(span->arena, -(ptrdiff_t)span->size);
    entry_withdraw(span);
    pages_release(span, true);
    gate_leave();
    if (own_cache != &no_cache)
        cache_tick_soon(own_cache);
    return true;
}

static bool grow(struct span *span, size_t size)
{
    size_t roomy = align_up(size + size / GROWTH_SLACK_DIVISOR, BLOCK_UNIT);
    return (span->kind == SPAN_MAPPING && pages_resize(span, roomy)) || pages_resize(span, size);
}

static bool resize_span(struct span *span, size_t size)
{
    size_t old_size = span->size;
    if (size != old_size && !(size > old_size ? grow(span, size) : pages_resize(span, size)))
        return false;
    arena_account_large(span->arena, (ptrdiff_t)(span->size - old_size));
    if (span->entry) {
        SHARED_STORE(entry_of(span->entry)->size, span->size);
        SHARED_STORE(entry_of(span->entry)->start, (uintptr_t)span->start);
    }
    return true;
}

size_t large_spare_room(size_t usable)
{
    return usable / (usable < PAGES_MAPPING_MIN ? 4 : 8);
}

void *large_resize(struct span *span, size_t size)
{
    if (size <= span->size && size >= span->size - large_spare_room(span->size))
        return span->start;
    if (size <= policy_chunk_limit(span->arena->policy) / 2 || span->kind == SPAN_STANDALONE ||
        !gate_enter())
        return NULL;
    bool is_resized = resize_span(span, align_up(size, BLOCK_UNIT));
    gate_leave();
    return is_resized ? span->start : NULL;
}
