/* The life of a block, which is the same in every type. */
#include "context.h"

#include "aset.h"
#include "generation.h"

#ifdef MCXT_PAGED
#include "bump_packed.h"
#include "slab_packed.h"
#else
#include "bump_plain.h"
#include "slab_plain.h"
#endif

/*
 * A new block adds this fraction to what the context holds.  Doubling would leave a quarter of a
 * context unused on average.  This leaves a sixteenth, or a tenth where unused pages are free.
 */
#define GROWTH_DIVISOR (SOURCE_IS_PAGED ? 4 : 8)
#define GROWTH_STEP (SOURCE_IS_PAGED ? BLOCK_UNIT : 256)

const struct context_methods *const context_method_table[METHOD_LIMIT] = {
    [METHOD_ASET] = &aset_methods,
    [METHOD_GENERATION] = &generation_methods,
#ifdef MCXT_PAGED
    [METHOD_SLAB] = &packed_slab_methods,
    [METHOD_BUMP] = &packed_bump_methods,
#else
    [METHOD_SLAB] = &slab_methods,
    [METHOD_BUMP] = &bump_methods,
#endif
};

void context_init(struct mcxt_context *context, enum method_id method, size_t min_block,
                  size_t max_block)
{
    MCXT_ASSERT(method < METHOD_LIMIT && context_method_table[method]);
    MCXT_ASSERT(min_block > 0 && min_block <= max_block);
    context->method = (uint8_t)method;
    context->min_block_log2 = highest_bit(min_block);
    context->max_block_log2 = (uint8_t)highest_bit(max_block);
    context_methods(context)->open_current(context);
}

size_t context_next_block_size(const struct mcxt_context *context, size_t needed)
{
    size_t size = align_down(context->held_bytes / GROWTH_DIVISOR, GROWTH_STEP);
    size = max_size(size, (size_t)1 << context->min_block_log2);
    size = min_size(size, (size_t)1 << context->max_block_log2);
    return size >= needed ? size : align_up(needed, GROWTH_STEP);
}

static struct block *block_init(struct block *block, struct mcxt_context *context, size_t size)
{
    if (block) {
        MCXT_ASSERT(size > 0 && size <= UINT32_MAX);
        *block = (struct block){.size = (uint32_t)size, .context = context};
        context->held_bytes += size;
    }
    return block;
}

struct block *block_acquire(struct mcxt_context *context, size_t size)
{
    return block_init(source_acquire(context, size), context, size);
}

struct block *block_acquire_next(struct mcxt_context *context, size_t needed, unsigned times)
{
    if (SOURCE_IS_PAGED)
        return block_acquire(context, context_next_block_size(context, needed));
    size_t roomy = min_size(times * needed, (size_t)1 << context->max_block_log2);
    size_t size = context_next_block_size(context, max_size(needed, roomy));
    size_t least = align_up(needed, CHUNK_ALIGNMENT);
    struct block *block = block_acquire(context, size);
    while (!block && size > least) {
        size = max_size(align_down(size / 2, CHUNK_ALIGNMENT), least);
        block = block_acquire(context, size);
    }
    return block;
}

struct block *block_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                                   uint64_t word)
{
    if (!SOURCE_IS_PAGED)
        return NULL;
    return block_init(source_acquire_packed(context, size, state_size, word), context, size);
}

void block_release(struct block *block)
{
    struct mcxt_context *context = block->context;
    MCXT_ASSERT(!block_is_current(block));
    MCXT_ASSERT(context->held_bytes >= block->size);
    block_unfile(block);
    context->held_bytes -= block->size;
    source_release(block, block->size);
}

void block_move(struct block *block, struct mcxt_context *to)
{
    MCXT_ASSERT(!block_is_current(block));
    block->context->held_bytes -= block->size;
    block->context = to;
    to->held_bytes += block->size;
    block_file(block);
}

MCXT_FAST void unlink_block(struct block *block)
{
    if (!block->link)
        return;
    MCXT_ASSERT(*block->link == block);
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    block->link = NULL;
}

void block_unfile(struct block *block)
{
    if (context_blocks_have_link(block->context))
        unlink_block(block);
}

void block_file_on(struct block *block, unsigned list)
{
    MCXT_ASSERT(!block_is_current(block));
    MCXT_ASSERT(list < context_methods(block->context)->list_count);
    struct block **head = &context_lists(block->context)[list];
    if (context_blocks_have_link(block->context)) {
        unlink_block(block);
        block->link = head;
        if (*head)
            (*head)->link = &block->next;
    }
    block->next = *head;
    *head = block;
}

void block_file(struct block *block)
{
    block_file_on(block, context_methods(block->context)->choose_list(block));
}

struct block *context_switch_block(struct mcxt_context *context, struct block *block)
{
    struct block *retired = context->current;
    MCXT_ASSERT(!block || (block->context == context && block != retired));
    if (block)
        block_unfile(block);
    context->current = block;
    context_methods(context)->open_current(context);
    if (retired)
        block_file(retired);
    return retired;
}

struct block *context_never_reuse(struct mcxt_context *context, size_t size, size_t alignment)
{
    (void)context, (void)size, (void)alignment;
    return NULL;
}

unsigned block_always_full(struct block *block)
{
    (void)block;
    return LIST_FULL;
}

#ifdef MCXT_PAGED
struct block *context_find_half_free_block(struct mcxt_context *context, size_t size,
                                           size_t alignment)
{
    struct block *block = context_methods(context)->find_block(context, size, alignment);
    return block && block->live <= block->size / 2 ? block : NULL;
}

void context_close_blocks(struct mcxt_context *context)
{
    struct block **lists = context_lists(context);
    for (unsigned list = LIST_FULL + 1; list < context_methods(context)->list_count; list++) {
        struct block *first = lists[list], *last = first;
        if (!first)
            continue;
        while (last->next)
            last = last->next;
        last->next = lists[LIST_FULL];
        if (last->next)
            last->next->link = &last->next;
        first->link = &lists[LIST_FULL];
        lists[LIST_FULL] = first;
        lists[list] = NULL;
    }
}
#endif

void context_visit_blocks(struct mcxt_context *context, void (*visit)(struct block *, void *),
                          void *argument)
{
    if (context->current)
        visit(context->current, argument);
    for (unsigned list = 0; list < context_methods(context)->list_count; list++)
        for (struct block *block = context_lists(context)[list], *next; block; block = next) {
            next = block->next;
            visit(block, argument);
        }
}
