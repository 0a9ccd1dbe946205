/*
 * In general they go on a list through the chunks, whose head shares a word with their count.
 *
 * A slab block made while the process has threads has a second bitmap instead.  Then neither
 * side touches the chunk, which on a list costs each of them a miss to the other's cache.
 */
#include "heap/remote.h"

#include "base/lock.h"

/* The span's `remote` word: the units on the list, above the offset of its first chunk. */
#define UNITS_SHIFT 32

size_t remote_state_size(uint64_t word, size_t state_size)
{
    bool wants_bitmap = word_method(word) == METHOD_SLAB && process_has_threads();
    return wants_bitmap ? state_size - sizeof(struct packed_slab_block) : 0;
}

static uint32_t live_units(const struct block *block)
{
    return __atomic_load_n(&block->live, __ATOMIC_ACQUIRE);
}

static bool list_add(struct span *span, void *pointer, bool locked)
{
    struct chunk_ref chunk = chunk_accept(span, pointer);
    uint64_t list = atomic_load_explicit(&span->remote, memory_order_acquire), longer;
    do {
        uint32_t units = (uint32_t)(list >> UNITS_SHIFT) + chunk.units;
        bool is_last = units >= live_units(chunk.block);
        if (locked ? is_last && !block_is_current(chunk.block) : is_last || !list) {
            chunk_unpark(pointer); /* An earlier attempt may have parked it. */
            return false;
        }
        chunk_park(pointer, (uint32_t)list + 1);
        longer = (uint64_t)units << UNITS_SHIFT | chunk.offset;
    } while (!atomic_compare_exchange_weak_explicit(&span->remote, &list, longer,
                                                    memory_order_acq_rel, memory_order_acquire));
    return true;
}

static uint32_t list_next(const struct span *span, const void *pointer)
{
    uint64_t offset = chunk_park_link(pointer) - 1;
    if (offset >= span->size)
        context_fault("freed memory was overwritten", pointer);
    return (uint32_t)offset;
}

static uint32_t list_collect(struct span *span)
{
    uint64_t list = atomic_exchange_explicit(&span->remote, 0, memory_order_acq_rel);
    uint32_t total = (uint32_t)(list >> UNITS_SHIFT), offset = (uint32_t)list;
    for (uint32_t units = 0; units < total;) {
        char *pointer = span->start + offset;
        struct chunk_ref chunk = chunk_identify(span, pointer);
        offset = list_next(span, pointer);
        chunk_unpark(pointer);
        chunk.methods->vacate(chunk.block, chunk.word, chunk.offset);
        units += chunk.units;
    }
    return total;
}

/* Chunks leave the list only under the lock, so it can be walked while others add to it. */
static bool list_has(const struct span *span, const void *pointer)
{
    uint64_t list = atomic_load_explicit(&span->remote, memory_order_acquire);
    uint32_t offset = (uint32_t)list;
    for (uint32_t units = 0; units < list >> UNITS_SHIFT;) {
        const char *listed = span->start + offset;
        if (listed == pointer)
            return true;
        units += chunk_identify(span, listed).units;
        offset = list_next(span, listed);
    }
    return false;
}

MCXT_FAST size_t word_count(const struct span *span)
{
    return slab_bitmap_words(span_slab_block(span)->capacity);
}

MCXT_FAST _Atomic uint64_t *bitmap_of(const struct span *span)
{
    return (_Atomic uint64_t *)span_slab_block(span)->vacant + word_count(span);
}

MCXT_FAST uint32_t index_of(const struct span *span, const void *pointer)
{
    uint32_t index;
    slab_packed_index(span_slab_block(span), span->word,
                      (uint32_t)((const char *)pointer - span->start), &index);
    return index;
}

static uint32_t bitmap_count(const struct span *span)
{
    uint32_t count = 0;
    for (size_t word = 0; word < word_count(span); word++)
        count += count_bits(atomic_load_explicit(&bitmap_of(span)[word], memory_order_acquire));
    return count;
}

/* Whether no chunk of this word might be left live.  Withheld chunks are free but unmarked. */
MCXT_FAST bool completes_word(const struct span *span, uint32_t index, uint64_t freed)
{
    const struct packed_slab_block *block = span_slab_block(span);
    uint32_t rest = block->capacity - index / 64 * 64;
    uint64_t beyond = rest < 64 ? ~(uint64_t)0 << rest : 0;
    return (freed | SHARED_LOAD(block->vacant[index / 64]) | beyond) == ~(uint64_t)0 ||
           SHARED_LOAD(block->withheld) != 0;
}

/* Each word stands in for the block: the lock is taken for its first chunk and for its last. */
static bool bitmap_add(struct span *span, void *pointer, bool locked)
{
    const struct block *block = chunk_accept(span, pointer).block;
    uint32_t index = index_of(span, pointer);
    _Atomic uint64_t *word = &bitmap_of(span)[index / 64];
    uint64_t bit = (uint64_t)1 << index % 64;
    uint64_t freed = atomic_load_explicit(word, memory_order_acquire);
    do {
        if (unlikely(freed & bit))
            chunk_misused(CHUNK_IS_FREE, pointer);
        if (!locked && (!freed || completes_word(span, index, freed | bit)))
            return false;
        if (locked && !block_is_current(block) && bitmap_count(span) + 1 >= live_units(block))
            return false;
    } while (!atomic_compare_exchange_weak_explicit(word, &freed, freed | bit, memory_order_acq_rel,
                                                    memory_order_acquire));
    return true;
}

static uint32_t bitmap_collect(struct span *span)
{
    uint32_t total = 0;
    for (size_t word = 0; word < word_count(span); word++) {
        if (atomic_load_explicit(&bitmap_of(span)[word], memory_order_relaxed) == 0)
            continue;
        uint64_t freed = atomic_exchange_explicit(&bitmap_of(span)[word], 0, memory_order_acq_rel);
        uint64_t *vacant = &span_slab_block(span)->vacant[word];
        if (*vacant & freed)
            chunk_misused(CHUNK_IS_FREE, span->start + (word * 64 + lowest_bit(*vacant & freed)) *
                                                           word_value(span->word));
        SHARED_STORE(*vacant, *vacant | freed);
        total += count_bits(freed);
    }
    return total;
}

static bool bitmap_has(const struct span *span, const void *pointer)
{
    uint32_t index = index_of(span, pointer);
    return atomic_load_explicit(&bitmap_of(span)[index / 64], memory_order_relaxed) >> index % 64 &
           1;
}

bool remote_add(struct span *span, void *pointer, bool locked)
{
    return span->has_remote_bitmap ? bitmap_add(span, pointer, locked)
                                   : list_add(span, pointer, locked);
}

void remote_collect(struct span *span)
{
    uint32_t units = span->has_remote_bitmap ? bitmap_collect(span) : list_collect(span);
    block_set_live(span_block(span), block_live(span_block(span)) - units);
}

bool remote_may_have(const struct span *span, const void *pointer)
{
    return span->has_remote_bitmap ? bitmap_has(span, pointer) : chunk_seems_remote(pointer);
}

bool remote_has(const struct span *span, const void *pointer)
{
    return span->has_remote_bitmap ? bitmap_has(span, pointer) : list_has(span, pointer);
}

size_t remote_bytes(const struct span *span)
{
    uint64_t list = atomic_load_explicit(&span->remote, memory_order_relaxed);
    return span_units_to_bytes(span,
                               span->has_remote_bitmap ? bitmap_count(span) : list >> UNITS_SHIFT);
}
