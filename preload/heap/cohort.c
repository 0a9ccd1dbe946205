#include "heap/cohort.h"

#include "heap/context_types.h"
#include "heap/freed_mark.h"
#include "heap/lender.h"
#include "heap/purge.h"
#include "pages/meta.h"

/* The cohort can use the blocks of every class, so it asks more shards than a slab does. */
#define SLABS_ASKED 1024

/* The cohort keeps its holes to itself while it takes a fifth of what the small sizes grow by. */
#define CLAIM_PER_BYTE 4
#define MOST_CLAIM MIB

static _Atomic size_t cohort_claim;

/* Gives the cohort's shard a block of a small slab that is at least half free. */
static struct block *convert(struct shard *shard, struct shard *lender, uint64_t *marks)
{
    size_t size = class_size(lender->size_class);
    if (!lender->tags_pages || size < BUMP_MIN_PACKED || !lender_enter(lender))
        return NULL;
    struct mcxt_context *slab = &lender->context;
    struct block *block = context_methods(slab)->find_sparse_block(slab, size, CHUNK_ALIGNMENT);
    if (block) {
        struct span *span = block_span(block);
        freed_marks_untag_live_block(span);
        bump_convert(block, span->word, marks);
        span_set_word(span, BUMP_WORD);
        block_hand_over(span, lender, shard);
    }
    lender_leave(lender);
    return block;
}

/* Each search goes on from where the last one ended. */
static struct block *convert_any(struct shard *shard, uint64_t *marks)
{
    static _Atomic size_t next_lender;
    size_t count = shard_count(), number = next_lender % count;
    struct block *block = convert(shard, shard_at(number), marks);
    for (size_t asked = 1; !block && asked < min_size(count, SLABS_ASKED); asked++) {
        number = (number + 1) % count;
        block = convert(shard, shard_at(number), marks);
    }
    atomic_store_explicit(&next_lender, number, memory_order_relaxed);
    return block;
}

/*
 * The cohort moves into the blocks that its members had in the last burst.  Otherwise the peak
 * would rise by all that their survivors pin.
 */
struct block *cohort_take_over_block(struct shard *shard)
{
    shard_unlock(shard);
    uint64_t *marks = meta_alloc(bump_marks_size(context_types[POLICY_SLAB].max_block));
    shard_lock(shard);
    struct block *block = marks ? convert_any(shard, marks) : NULL;
    if (marks && !block) {
        shard_unlock(shard);
        meta_free(marks);
        shard_lock(shard);
    }
    return block;
}

struct shard *cohort_host_for(const struct shard *own, const struct batch *batch)
{
    bool fits =
        own->tags_pages && batch->size >= BUMP_MIN_PACKED && batch->alignment == CHUNK_ALIGNMENT;
    return fits ? shard_find(cohort_arena, CLASS_MIXED) : NULL;
}

bool cohort_claims_holes(void)
{
    return atomic_load_explicit(&cohort_claim, memory_order_relaxed) > 0;
}

static void add_to_claim(ptrdiff_t bytes)
{
    size_t claim = atomic_load_explicit(&cohort_claim, memory_order_relaxed);
    size_t changed = -bytes > (ptrdiff_t)claim ? 0 : min_size(claim + (size_t)bytes, MOST_CLAIM);
    if (changed != claim)
        atomic_store_explicit(&cohort_claim, changed, memory_order_relaxed);
}

void cohort_note_range(size_t bytes)
{
    add_to_claim((ptrdiff_t)(CLAIM_PER_BYTE * bytes));
}

void cohort_note_slab_growth(size_t bytes)
{
    add_to_claim(-(ptrdiff_t)bytes);
}
