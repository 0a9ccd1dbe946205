#include "heap/large.h"

#include "heap/clear.h"
#include "heap/purge.h"
#include "pages/ledger_counters.h"
#include "pages/ledger_entries.h"
#include "pages/page_heap.h"
#include "pages/standalone.h"

/* A mapping that grows gets this fraction extra, untouched, to spare it an mremap every page. */
#define GROWTH_SLACK_DIVISOR 16

/* Chunks of one size start at no fewer than 16 offsets, which is more than a cache has ways. */
#define LEAST_COLOUR_ROOM (15 * (size_t)CACHE_LINE)

/* Odd, so that it comes to every line of a page, and large, so that neighbours are far apart. */
#define COLOUR_STEP 23

static THREAD_LOCAL unsigned next_colour;

/*
 * Arrays that all start on a page compete for one set of the processor's cache when they are read
 * side by side.  So a chunk starts some lines in.  From MEDIUM_MAX on, that is worth another page.
 */
static size_t size_with_colour_room(size_t size, size_t alignment)
{
    bool needs_room = size >= MEDIUM_MAX && alignment <= CACHE_LINE;
    return align_up(size + (needs_room ? LEAST_COLOUR_ROOM : 0), BLOCK_UNIT);
}

static uint32_t choose_offset(size_t room, size_t alignment)
{
    size_t step = max_size(alignment, CACHE_LINE);
    size_t colours = min_size(room, BLOCK_UNIT - 1) / step + 1;
    next_colour += colours % COLOUR_STEP ? COLOUR_STEP : 1;
    return (uint32_t)(next_colour % colours * step);
}

static void *make_chunk(struct span *span, struct arena *arena)
{
    span->word = word_make(METHOD_DEDICATED | CHUNK_PACKED, 0, 0);
    span->arena = arena;
    return large_chunk(span);
}

/* Any chunk's first word is cleared, since it may have been a freed mark. */
static void clear_chunk(const struct span *span, const struct heap_request *request, size_t dirty)
{
    size_t used = dirty - min_size(dirty, span->chunk_offset);
    if (request->zeroed)
        clear_large(large_chunk(span), min_size(used, request->size));
    else if (used)
        memset(large_chunk(span), 0, sizeof(mark_word));
}

enum heap_result large_allocate(const struct heap_request *request, void **chunk)
{
    if (!gate_enter())
        return HEAP_REFUSED;
    struct arena *arena = request->arena ? request->arena : &common_arena;
    size_t size = size_with_colour_room(request->size, request->alignment), dirty;
    struct span *span = pages_acquire(size, request->alignment, 0, &dirty);
    if (span) {
        span->chunk_offset = choose_offset(size - request->size, request->alignment);
        arena_account_large(arena, (ptrdiff_t)span->size);
        entry_publish(span, LEDGER_LARGE, arena->number, policy_type(arena->policy, CLASS_MIXED));
        counters_note_fault(span->size - dirty);
        *chunk = make_chunk(span, arena);
        clear_chunk(span, request, dirty);
        purge_for_growth();
    }
    gate_leave();
    return span ? HEAP_DONE : HEAP_FAILED;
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
    if (pointer != large_chunk(span))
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
    size_t usable = large_usable_size(span);
    if (size <= usable && size >= usable - large_spare_room(usable))
        return large_chunk(span);
    if (size <= policy_chunk_limit(span->arena->policy) / 2 || span->kind == SPAN_STANDALONE ||
        !gate_enter())
        return NULL;
    bool is_resized = resize_span(span, align_up(span->chunk_offset + size, BLOCK_UNIT));
    gate_leave();
    return is_resized ? large_chunk(span) : NULL;
}
