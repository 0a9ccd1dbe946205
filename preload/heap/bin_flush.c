#include "heap/bin_flush.h"

#include <string.h>

#include "heap/block.h"
#include "heap/flush.h"
#include "heap/shard.h"

static void note_emptied(struct thread_cache *cache, size_t bytes)
{
    cache->emptied_bytes += bytes;
    if (bytes)
        cache_tick_soon(cache);
}

static void forget_oldest(struct bin *bin, unsigned count)
{
    bin->top -= count;
    if (bin->top > bin_slots(bin))
        memmove(bin_slots(bin), bin_slots(bin) + count, bin_count(bin) * sizeof *bin_slots(bin));
}

void cache_flush_chunk(struct thread_cache *cache, void *chunk)
{
    note_emptied(cache, flush_chunk(chunk));
}

void cache_flush_stretch(struct thread_cache *cache, struct stretch *stretch)
{
    if (stretch_size(stretch) > 0)
        cache_flush_chunk(cache, stretch->next);
    stretch->next = stretch->end;
}

void bin_flush_oldest(struct thread_cache *cache, struct bin *bin, unsigned count)
{
    struct run runs[BATCH_MAX];
    for (unsigned part; (part = (unsigned)min_size(count, BATCH_MAX)) > 0; count -= part) {
        note_emptied(cache, flush_runs(runs, flush_find_runs(bin_slots(bin), part, runs)));
        forget_oldest(bin, part);
    }
}

/* Whether most of the chunks have a page to themselves.  Pages are counted by a hash. */
static bool has_scattered_pages(const uintptr_t *slots, unsigned count)
{
    uint64_t pages = 0;
    for (unsigned i = 0; i < count; i++)
        pages |= (uint64_t)1 << (slots[i] / BLOCK_UNIT * UINT64_C(0x9E3779B97F4A7C15) >> 58);
    return 2 * count_bits(pages) > count;
}

/* NULL unless the thread has a bin for the run's arena, and that is not draining. */
static struct bin *site_bin_for(struct thread_cache *cache, const struct run *run,
                                unsigned size_bin)
{
    const struct shard *shard = span_is_block(run->span) ? span_shard(run->span) : NULL;
    if (!shard || !shard->tags_pages)
        return NULL;
    struct bin *bin = cache_find_hashed_bin(cache, (struct bin_key){shard->arena, size_bin});
    return bin && bin->overflows < DRAINING_OVERFLOWS ? bin : NULL;
}

/*
 * Moves what there is room for into the bin of the run's arena.  True if that was all of it.  A bin
 * that stays full belongs to a site that has stopped allocating, and must not pin its pages.
 */
static bool return_to_site(struct thread_cache *cache, struct run *run, unsigned size_bin)
{
    struct bin *bin = site_bin_for(cache, run, size_bin);
    if (!bin)
        return false;
    unsigned room = bin_capacity(bin) - bin_count(bin),
             count = (unsigned)min_size(run->count, room);
    bin->has_overflowed = true;
    if (room > bin_count(bin))
        bin->overflows = 0;
    if (count < run->count && ++bin->overflows == DRAINING_OVERFLOWS) {
        bin_flush_oldest(cache, bin, bin_count(bin));
        return false;
    }
    uintptr_t *top = bin->top;
    for (const uintptr_t *slot = run->slots; slot < run->slots + count; slot++)
        *top++ = *slot;
    bin->top = top;
    run->slots += count;
    run->count -= count;
    return run->count == 0;
}

bool bin_pass_on(struct thread_cache *cache, struct bin *bin)
{
    bool is_mixed = bin->reciprocal != 0, is_scattered = false;
    struct run runs[BATCH_MAX];
    for (unsigned part; (part = (unsigned)min_size(bin_count(bin), BATCH_MAX)) > 0;) {
        unsigned count = flush_find_runs(bin_slots(bin), part, runs), left = count;
        if (is_mixed && cache->walks_left[bin->size_bin] > 0) {
            left = 0;
            for (unsigned i = 0; i < count; i++)
                if (!return_to_site(cache, &runs[i], bin->size_bin))
                    runs[left++] = runs[i];
        }
        is_scattered = 2 * left > part && has_scattered_pages(bin_slots(bin), part);
        note_emptied(cache, flush_runs(runs, left));
        forget_oldest(bin, part);
    }
    return is_scattered;
}
