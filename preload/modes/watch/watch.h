/*
 * What a malloc, a free and a realloc do besides while there is a ledger: count, sample and record.
 * None of it changes where a chunk goes.
 */
#ifndef MCXT_WATCH_H
#define MCXT_WATCH_H

#include "heap/thread_cache.h"
#include "modes/record/recorder.h"
#include "modes/watch/samples.h"
#include "pages/page_tag.h"

/* `size` is what the program asked for.  The frame comes apart so that it stays in registers. */
void watch_note_any(void *chunk, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp);

/* For a chunk that realloc has not had to copy, which from now on belongs to the resizing site. */
void watch_note_resized(void *chunk, size_t size, bool has_moved, struct frame frame);

/* Both come before the chunk goes, since at once another thread may have its address. */
void watch_forget_any(void *chunk);
void watch_forget_for_resize(void *chunk);

/* The size of a small slab's chunk that is no sample, which is most of them; or else 0. */
MCXT_FAST size_t unsampled_small_size(const void *chunk)
{
    size_t size = page_size_class(chunk) * (size_t)CHUNK_ALIGNMENT;
    return covers_point(chunk, size) ? 0 : size;
}

/* Counts a chunk of which nothing else is to be noted.  False if it needs watch_note_any(). */
MCXT_FAST bool watch_try_note(void *chunk, size_t size)
{
    struct ledger_counters *counters = own_cache->counters;
    size_t space = unsampled_small_size(chunk);
    if (unlikely(!counters || !space || (is_recording && !recorder_skips())))
        return false;
    SHARED_STORE(counters->thread_cache_bytes, counters->thread_cache_bytes - space);
    SHARED_STORE(counters->served[POLICY_SLAB].calls, counters->served[POLICY_SLAB].calls + 1);
    SHARED_STORE(counters->served[POLICY_SLAB].bytes, counters->served[POLICY_SLAB].bytes + size);
    return true;
}

MCXT_FAST void watch_note(void *chunk, size_t size, struct frame frame)
{
    if (unlikely(!watch_try_note(chunk, size)))
        watch_note_any(chunk, size, frame.pc, frame.sp, frame.fp);
}

/* Counts the free of a chunk that has no note.  False if it needs watch_forget_any(). */
MCXT_FAST bool watch_try_forget(void *chunk)
{
    struct ledger_counters *counters = own_cache->counters;
    size_t space = unsampled_small_size(chunk);
    if (unlikely(!counters || !space || recorder_may_have(chunk)))
        return false;
    SHARED_STORE(counters->thread_cache_bytes, counters->thread_cache_bytes + space);
    return true;
}

MCXT_FAST void watch_forget(void *chunk)
{
    if (unlikely(!watch_try_forget(chunk)))
        watch_forget_any(chunk);
}

#endif
