/*
 * The way of a free that the inline path has missed:
 *
 *     modes -> address map -> method ID -> thread cache, or else the chunk's block
 *                          -> a large chunk
 *                          -> jemalloc, or the system allocator
 */
#include "api/release.h"

#include <string.h>

#include "api/process.h"
#include "foreign/foreign.h"
#include "foreign/jemalloc.h"
#include "heap/large.h"
#include "learn/learner.h"
#include "modes/background/background.h"
#include "modes/check/check.h"
#include "modes/watch/watch.h"

/* Every chunk has room for this.  The first word is left to the freed mark. */
struct __attribute__((may_alias)) deferred_chunk {
    uint64_t mark;
    struct deferred_chunk *next;
};

static struct deferred_chunk *_Atomic deferred;

static MCXT_COLD void defer(void *chunk)
{
    struct deferred_chunk *entry = chunk;
    entry->next = deferred;
    while (!atomic_compare_exchange_weak(&deferred, &entry->next, entry))
        continue;
}

enum outcome {
    CACHED,
    FREED,
    REFUSED
};

MCXT_FAST bool free_to_cache(struct bin_key key, void *chunk, size_t usable)
{
    struct thread_cache *cache = own_cache;
    if (unlikely(!bin_key_is_cached(key, usable) || !cache_put(cache, key, chunk, usable)))
        return false;
    heap_count_frees(cache, 1);
    return true;
}

MCXT_FAST enum outcome free_small_or_medium(const struct span *span, void *chunk)
{
    size_t usable = block_accept(span, chunk);
    struct bin_key key =
        cache_key_for_free(span_shard(span)->arena, word_method(span_word(span)), usable);
    if (likely(free_to_cache(key, chunk, usable)))
        return CACHED;
    set_freed_mark(chunk);
    return heap_free(chunk, usable, key) ? FREED : REFUSED;
}

MCXT_FAST enum outcome dispatch(void *chunk)
{
    struct span *span = address_map_get(chunk);
    if (unlikely(!span))
        return foreign_free(chunk) ? FREED : REFUSED;
    if (likely(span_is_block(span)))
        return free_small_or_medium(span, chunk);
    large_verify(span, chunk);
    return large_free(span) ? FREED : REFUSED;
}

static MCXT_COLD void free_deferred_chunks(void)
{
    struct deferred_chunk *next = atomic_exchange(&deferred, NULL);
    for (struct deferred_chunk *chunk; (chunk = next);) {
        next = chunk->next;
        if (dispatch(clear_freed_mark(chunk)) == REFUSED)
            defer(chunk);
    }
}

void release_deferred(void)
{
    if (unlikely(atomic_load_explicit(&deferred, memory_order_relaxed)) && gate_is_open_to_caller())
        free_deferred_chunks();
}

static MCXT_SLOW void free_chunk_in_full(void *chunk)
{
    enum outcome outcome = dispatch(chunk);
    if (outcome == FREED)
        release_deferred();
    else if (unlikely(outcome == REFUSED))
        defer(chunk);
}

/* `word` is the span's, and packed.  False if the chunk must go the whole way. */
MCXT_FAST bool free_packed_to_cache(const struct span *span, uint64_t word, void *chunk)
{
    struct chunk_info info = block_inspect_as(span, word, chunk);
    return info.state == CHUNK_IS_LIVE && info.usable <= SMALL_MAX && !has_freed_mark(chunk) &&
           free_to_cache((struct bin_key){NULL, size_bin_of(info.usable)}, chunk, info.usable);
}

/* Only a slab that no rule has chosen tags its pages, so its chunks go to the mixed bins. */
static MCXT_SLOW void free_near_sample(const struct span *span, void *chunk)
{
    learner_note_free(chunk);
    uint64_t word = span_word(span);
    if (word_method(word) != METHOD_SLAB || !page_size_class(chunk) ||
        !free_packed_to_cache(span, word, chunk))
        free_chunk_in_full(chunk);
}

/* This and the next are short cuts for hits, which save a third of their instructions. */
static MCXT_SLOW void free_unless_medium(const struct span *span, void *chunk)
{
    if (unlikely(span && survey_may_have(chunk)))
        free_near_sample(span, chunk);
    else if (!span || span_word(span) != BUMP_WORD || process.has_rules ||
             !free_packed_to_cache(span, BUMP_WORD, chunk))
        free_chunk_in_full(chunk);
}

MCXT_FAST void free_chunk(void *chunk)
{
    const struct span *span = address_map_get(chunk);
    size_t usable = process.has_rules ? 0 : aset_accept(span, chunk);
    if (unlikely(usable <= SMALL_MAX))
        free_unless_medium(span, chunk);
    else if (unlikely(usable > CACHED_MAX ||
                      !free_to_cache((struct bin_key){NULL, size_bin_of(usable)}, chunk, usable)))
        free_chunk_in_full(chunk);
}

void release_quarantine(void)
{
    for (void *chunk; process_modes() & MODE_CHECK && (chunk = quarantine_take_any());)
        free_chunk(chunk);
}

static void free_checked(char *pointer, unsigned modes)
{
    if (modes & MODE_WATCH)
        watch_forget(pointer - check_offset_of(pointer));
    for (void *chunk = quarantine_admit(pointer); chunk || (chunk = quarantine_take_excess());
         chunk = NULL)
        free_chunk(chunk);
}

/* The chunk is verified first, since the fill would hide a mark that it has been freed before. */
static void perturb(void *chunk)
{
    const struct span *span = address_map_get(chunk);
    if (span && span_is_block(span))
        block_accept(span, chunk);
    if (span)
        memset(chunk, process_perturb_byte(), shim_usable_size(chunk));
}

MCXT_FAST void note_and_free(void *pointer, unsigned modes)
{
    if (unlikely(modes & MODE_CHECK) && verify_allocation(pointer)) {
        free_checked(pointer, modes);
        return;
    }
    if (unlikely(modes & MODE_PERTURB))
        perturb(pointer);
    if (modes & MODE_WATCH)
        watch_forget(pointer);
    if (cache_put_small(own_cache, pointer))
        heap_count_frees(own_cache, 1);
    else
        free_chunk(pointer);
}

static MCXT_SLOW void free_with_modes(void *pointer, unsigned modes, uintptr_t caller)
{
    bool has_claimed = modes & MODE_BACKGROUND && parking_claim();
    note_and_free(pointer, modes);
    if (modes & MODE_BACKGROUND)
        background_end_call(has_claimed, caller);
}

static MCXT_SLOW void forget_and_free(void *pointer)
{
    note_and_free(pointer, MODE_WATCH);
}

static MCXT_SLOW void free_counted(void *pointer)
{
    free_chunk(pointer);
}

/* Watching is the one mode that is meant for production, so its hits have a short cut. */
static MCXT_SLOW void free_watched(void *pointer)
{
    struct thread_cache *cache = own_cache;
    if (unlikely(!watch_try_forget(pointer)))
        forget_and_free(pointer);
    else if (likely(cache_put_small(cache, pointer)))
        heap_count_frees(cache, 1);
    else
        free_counted(pointer);
}

void release_pointer(void *pointer, uintptr_t caller)
{
    unsigned modes = process_modes();
    if (!pointer)
        return;
    if (likely(!modes))
        free_chunk(pointer);
    else if (modes == MODE_WATCH)
        free_watched(pointer);
    else
        free_with_modes(pointer, modes, caller);
}

bool shim_owns(const void *pointer)
{
    return address_map_get(pointer) || jemalloc_owns(pointer) ||
           (process_modes() & MODE_CHECK && verify_find_span(pointer));
}

size_t shim_usable_size(void *pointer)
{
    if (!pointer)
        return 0;
    if (unlikely(process_modes() & MODE_CHECK) && verify_allocation(pointer))
        return check_size_of(pointer);
    const struct span *span = address_map_get(pointer);
    if (!span)
        return foreign_usable_size(pointer);
    if (span_is_block(span))
        return block_usable_size(span, pointer);
    large_verify(span, pointer);
    return large_usable_size(span);
}
