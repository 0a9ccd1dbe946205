#include "check/site_cache.h"

#define GUESSES_LOG2 12

/* Any thread may overwrite any node: they are never freed, and each is checked before use. */
struct guess {
    struct site_node *_Atomic nodes[SITE_DEPTH];
};

static struct guess *_Atomic guesses;

static MCXT_SLOW const struct site_node *find_in_tree(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct frame frame = {pc, sp, fp};
    const struct site_node *site = guesses ? site_lookup(frame) : NULL;
    if (site)
        return site;

    struct site_node spares[SITE_DEPTH];
    lock_acquire(&site_lock);
    if (!guesses)
        guesses = os_map(sizeof(struct guess) << GUESSES_LOG2);
    site = site_resolve(frame, spares);
    lock_release(&site_lock);
    return site->is_cached ? site : NULL;
}

static MCXT_SLOW struct site_node *correct(struct site_node *_Atomic *slot,
                                           const struct site_node *parent, uintptr_t pc)
{
    struct site_node *node = site_find(parent, pc);
    if (node)
        atomic_store_explicit(slot, node, memory_order_release);
    return node;
}

const struct site_node *site_cache_find(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct guess *guess = atomic_load_explicit(&guesses, memory_order_acquire);
    if (unlikely(!guess))
        return find_in_tree(pc, sp, fp);
    guess += ((pc ^ sp << 16) * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - GUESSES_LOG2);

    uint32_t epoch = atomic_load_explicit(&site_epoch, memory_order_relaxed);
    struct frame frame = {pc, sp, fp};
    const struct site_node *parent = NULL;
#pragma GCC unroll 4
    for (unsigned depth = 0; depth < SITE_DEPTH; depth++) {
        struct site_node *node = atomic_load_explicit(&guess->nodes[depth], memory_order_acquire);
        if (unlikely(!node || node->pc != frame.pc || node->parent != parent ||
                     atomic_load_explicit(&node->epoch, memory_order_relaxed) != epoch))
            node = correct(&guess->nodes[depth], parent, frame.pc);
        if (unlikely(!node))
            break;
        if (node->is_last)
            return node;
        if (unlikely(!frame_step_out(&frame, &node->step)))
            break;
        parent = node;
    }
    return find_in_tree(pc, sp, fp);
}
