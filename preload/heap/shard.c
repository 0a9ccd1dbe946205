#include "heap/shard.h"

#include "heap/context_types.h"
#include "heap/freed_mark.h"
#include "heap/residency.h"
#include "pages/meta.h"
#include "pages/page_heap.h"

/* Each sibling has part-filled pages of its own, so there are no more than 64 cores need. */
#define MAX_SIBLINGS 32

/* Numbers that only the common arena may take, so that it can always serve. */
#define COMMON_SHARDS ((size_t)CLASS_COUNT * MAX_SIBLINGS)

/* A small context that keeps filling and emptying its blocks gets larger ones, up to this. */
#define BUSY_BLOCK_SIZE (32 * KIB)
#define RELEASES_PER_DOUBLING 32

static struct shard *_Atomic shards[MAX_SHARDS];
static _Atomic size_t numbers_given;
static struct shard *_Atomic lenders[CLASS_COUNT];

/* Serialises the linking of new shards.  The lists are read without it. */
static struct lock creation_lock;

static THREAD_LOCAL struct shard *locked_shard, *second_shard;

size_t shard_count(void)
{
    return atomic_load_explicit(&numbers_given, memory_order_acquire);
}

struct shard *shard_at(size_t number)
{
    return atomic_load_explicit(&shards[number], memory_order_acquire);
}

struct shard *shard_newest_lender(unsigned size_class)
{
    return atomic_load_explicit(&lenders[size_class], memory_order_acquire);
}

struct shard *shard_find(struct arena *arena, unsigned size_class)
{
    struct shard *shard =
        atomic_load_explicit(&arena->shards[size_class % ARENA_BUCKETS], memory_order_acquire);
    while (shard && shard->size_class != size_class)
        shard = shard->next_in_bucket;
    return shard;
}

static bool has_number_for(const struct arena *arena)
{
    return shard_count() < (arena == &common_arena ? MAX_SHARDS : MAX_SHARDS - COMMON_SHARDS);
}

static struct shard *new_shard(struct arena *arena, unsigned size_class)
{
    enum policy type = policy_type(arena->policy, size_class);
    size_t size = offsetof(struct shard, context) + context_types[type].context_size;
    struct shard *shard = has_number_for(arena) ? meta_alloc(size) : NULL;
    if (!shard)
        return NULL;
    shard->arena = arena;
    shard->next_sibling = shard;
    shard->size_class = (uint8_t)size_class;
    shard->type = (uint8_t)type;
    shard->tags_pages = size_class != CLASS_MIXED && size_class <= SMALL_CLASSES && !arena->rule;
    context_type_init(&shard->context, type, size_class);
    return shard;
}

/* Needs creation_lock. */
static void enlist(struct shard *shard)
{
    shard->number = (uint32_t)numbers_given;
    shards[shard->number] = shard;
    numbers_given++;
    if (arena_lends(shard->arena)) {
        shard->next_in_class = lenders[shard->size_class];
        lenders[shard->size_class] = shard;
    }
}

struct shard *shard_of_class(struct arena *arena, unsigned size_class)
{
    struct shard *shard = shard_find(arena, size_class);
    struct shard *made = shard ? NULL : new_shard(arena, size_class);
    if (!made)
        return shard;

    struct shard *_Atomic *bucket = &arena->shards[size_class % ARENA_BUCKETS];
    lock_acquire(&creation_lock);
    shard = shard_find(arena, size_class);
    if (!shard && has_number_for(arena)) {
        made->next_in_bucket = *bucket;
        enlist(made);
        *bucket = shard = made;
    }
    lock_release(&creation_lock);
    if (shard != made)
        meta_free(made);
    return shard;
}

static unsigned count_siblings(const struct shard *shard)
{
    unsigned count = 1;
    for (const struct shard *other = shard->next_sibling; other != shard;
         other = other->next_sibling)
        count++;
    return count;
}

/* NULL if there can be no more. */
static struct shard *add_sibling(struct shard *shard)
{
    struct shard *made =
        count_siblings(shard) < MAX_SIBLINGS ? new_shard(shard->arena, shard->size_class) : NULL;
    if (!made)
        return NULL;
    lock_acquire(&creation_lock);
    bool has_place = count_siblings(shard) < MAX_SIBLINGS && has_number_for(shard->arena);
    if (has_place) {
        made->next_sibling = shard->next_sibling;
        enlist(made);
        shard->next_sibling = made;
    }
    lock_release(&creation_lock);
    if (!has_place)
        meta_free(made);
    return has_place ? made : NULL;
}

static bool try_lock(struct shard *shard)
{
    MCXT_ASSERT(gate_is_inside() && !locked_shard);
    if (unlikely(!lock_try_counted(&shard->lock, &shard->contention)))
        return false;
    locked_shard = shard;
    return true;
}

/* True if the shard could do with a sibling. */
static MCXT_SLOW bool wait_for_lock(struct shard *shard)
{
    bool is_crowded = lock_wait_counted(&shard->lock, &shard->contention);
    locked_shard = shard;
    return is_crowded;
}

void shard_lock(struct shard *shard)
{
    if (unlikely(!try_lock(shard)))
        wait_for_lock(shard);
}

static MCXT_SLOW struct shard *lock_when_busy(struct shard *shard)
{
    for (struct shard *other = shard->next_sibling; other != shard; other = other->next_sibling)
        if (try_lock(other))
            return other;
    if (!wait_for_lock(shard))
        return shard;

    shard->contention = (struct contention){0};
    shard_unlock(shard);
    struct shard *sibling = add_sibling(shard);
    shard = sibling ? sibling : shard;
    shard_lock(shard);
    return shard;
}

struct shard *shard_lock_any(struct shard *shard)
{
    return likely(try_lock(shard)) ? shard : lock_when_busy(shard);
}

/* Shards are never freed, so it is safe to lock one and then ask if it is still the right one. */
struct shard *shard_lock_for(const struct span *span)
{
    for (;;) {
        struct shard *shard = span_shard(span);
        shard_lock(shard);
        if (likely(shard == span_shard(span)))
            return shard;
        shard_unlock(shard);
    }
}

bool shard_try_second(struct shard *shard)
{
    second_shard = lock_try(&shard->lock) ? shard : NULL;
    return second_shard != NULL;
}

void shard_unlock_second(struct shard *shard)
{
    second_shard = NULL;
    lock_release(&shard->lock);
}

static MCXT_SLOW void give_to_page_heap(struct span *span)
{
    for (struct span *next; span; span = next) {
        next = (struct span *)span->link.next;
        span->link.next = NULL;
        entry_withdraw(span);
        if (word_method(span->word) == METHOD_BUMP && bump_lent_marks(span_block(span)))
            meta_free(bump_lent_marks(span_block(span)));
        pages_release(span, residency_bytes(span) > span->size / 2);
    }
}

void shard_unlock(struct shard *shard)
{
    MCXT_ASSERT(locked_shard == shard);
    struct span *released = shard->released;
    shard->released = NULL;
    locked_shard = NULL;
    lock_release(&shard->lock);
    if (unlikely(released))
        give_to_page_heap(released);
}

void shard_abandon_lock(void)
{
    if (second_shard)
        shard_unlock_second(second_shard);
    if (locked_shard)
        lock_release(&locked_shard->lock);
    locked_shard = NULL;
}

void shard_move_block(struct span *span, struct shard *to)
{
    struct shard *from = span_shard(span);
    MCXT_ASSERT(word_method(span->word) == to->context.method);
    arena_account(from->arena, from->type, -(ptrdiff_t)span->size);
    arena_account(to->arena, to->type, (ptrdiff_t)span->size);
    block_move(span_block(span), &to->context);
    atomic_store_explicit(&span->shard, to, memory_order_release);
    if (span->entry) {
        SHARED_STORE(entry_of(span->entry)->arena, (uint16_t)to->arena->number);
        SHARED_STORE(entry_of(span->entry)->type, to->type);
    }
}

/* The rest is the contexts' block source. */

/* Drops the lock. */
static struct span *acquire_span(struct mcxt_context *context, size_t size, size_t state_size,
                                 uint64_t word)
{
    struct shard *shard = CONTAINER_OF(context, struct shard, context);
    size_t dirty;
    shard_unlock(shard);
    struct span *span = pages_acquire(size, BLOCK_UNIT, state_size, &dirty);
    if (span) {
        span->word = word;
        atomic_store_explicit(&span->shard, shard, memory_order_release);
        if (!dirty)
            residency_set_absent(span, pages_of_bytes(0, size));
        arena_account(shard->arena, shard->type, (ptrdiff_t)size);
        entry_publish(span, LEDGER_BLOCK, shard->arena->number, shard->type);
    }
    shard_lock(shard);
    return span;
}

void *source_acquire(struct mcxt_context *context, size_t size)
{
    struct span *span = acquire_span(context, size, 0, word_make(context->method, 0, 0));
    if (!span)
        return NULL;
    residency_touch(span, pages_of_bytes(0, 1));
    return span->start;
}

void *source_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                            uint64_t word)
{
    struct span *span = acquire_span(context, size, state_size, word);
    return span ? span + 1 : NULL;
}

char *source_packed_data(const struct block *block)
{
    return ((const struct span *)block - 1)->start;
}

static void enlarge_blocks_if_busy(struct shard *shard)
{
    struct mcxt_context *context = &shard->context;
    if (context->held_bytes < BUSY_BLOCK_SIZE &&
        ++shard->small_releases % RELEASES_PER_DOUBLING == 0 &&
        (size_t)1 << context->min_block_log2 < BUSY_BLOCK_SIZE)
        context->min_block_log2++;
}

void source_release(struct block *block, size_t size)
{
    struct span *span = block_span(block);
    struct shard *shard = span_shard(span);
    MCXT_ASSERT(shard == locked_shard && block->live == 0 && span->idle_bytes == 0 &&
                !span->link.next);
    arena_account(shard->arena, shard->type, -(ptrdiff_t)size);
    enlarge_blocks_if_busy(shard);
    freed_marks_untag_pages(span, span->tagged_pages);
    span->link.next = (struct ring *)shard->released;
    shard->released = span;
}
