#include "modes/watch/watch.h"

#include "foreign/jemalloc.h"
#include "heap/shard.h"
#include "pages/ledger_entries.h"
#include "site/site_numbers.h"

static struct ledger_counters *counters(void)
{
    return own_cache->counters ? own_cache->counters : shared_counters;
}

/* Any thread may read the counters, and only `shared_counters` has more than one writer. */
static void add(uint64_t *counter, uint64_t amount)
{
    if (own_cache->counters)
        SHARED_STORE(*counter, SHARED_LOAD(*counter) + amount);
    else
        __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static void count_served(enum policy policy, size_t size)
{
    add(&counters()->served[policy].calls, 1);
    add(&counters()->served[policy].bytes, size);
}

/* What a chunk adds to its block's live bytes.  0 for a bad pointer, which free() will refuse. */
static size_t space_of(const struct span *span, const void *chunk)
{
    struct chunk_info info = block_inspect(span, chunk);
    size_t header = context_method_table[word_method(span_word(span))]->header_size;
    return info.state == CHUNK_IS_LIVE ? info.usable + header : 0;
}

/* A sample that the gate refuses is lost. */
static void note_in_block(const struct span *span, void *chunk, size_t size, struct frame frame)
{
    size_t space = space_of(span, chunk);
    add(&counters()->thread_cache_bytes, -space);
    if (is_recording)
        recorder_note_birth(chunk, size, frame);
    if (point_lead(chunk) >= space || !gate_enter())
        return;
    uint32_t slack = (uint32_t)(space - min_size(size, space));
    sample_note(chunk, (struct sample){site_number_at(frame), (uint32_t)space, slack});
    gate_leave();
}

static void note_large(const struct span *span, size_t size, struct frame frame)
{
    if (!span->entry || !gate_enter())
        return;
    SHARED_STORE(entry_of(span->entry)->requested, size);
    SHARED_STORE(entry_of(span->entry)->site, site_number_at(frame));
    gate_leave();
}

/* Returns what has served it. */
static enum policy note(void *chunk, size_t size, struct frame frame)
{
    const struct span *span = address_map_get(chunk);
    if (!span && !jemalloc_owns(chunk))
        return POLICY_SYSTEM;
    if (!span) {
        add(&counters()->jemalloc_live_bytes, jemalloc_usable_size(chunk));
        return POLICY_JEMALLOC;
    }
    if (span_is_block(span)) {
        note_in_block(span, chunk, size, frame);
        return span_shard(span)->type;
    }
    note_large(span, size, frame);
    return policy_type(span->arena->policy, CLASS_MIXED);
}

void watch_note_any(void *chunk, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    count_served(note(chunk, size, (struct frame){pc, sp, fp}), size);
}

void watch_note_resized(void *chunk, size_t size, bool has_moved, struct frame frame)
{
    enum policy policy = note(chunk, size, frame);
    if (has_moved)
        count_served(policy, size);
}

void watch_forget_for_resize(void *chunk)
{
    const struct span *span = address_map_get(chunk);
    if (!span && jemalloc_owns(chunk)) {
        add(&counters()->jemalloc_live_bytes, -jemalloc_usable_size(chunk));
    } else if (span && span_is_block(span)) {
        recorder_note_death(chunk);
        sample_forget(chunk);
        add(&counters()->thread_cache_bytes, space_of(span, chunk));
    }
}

void watch_forget_any(void *chunk)
{
    watch_forget_for_resize(chunk);
    if (!address_map_get(chunk))
        add(jemalloc_owns(chunk) ? &counters()->jemalloc_frees : &counters()->foreign_frees, 1);
}
