#include "check/site_cache.h"

#define SLOTS_LOG2 14

typedef const struct site_node *_Atomic cache_slot;

/* Any thread may overwrite any slot: nodes are never freed, and each is checked before use. */
static cache_slot *_Atomic cache;

MCXT_FAST size_t slot_index(const struct site_node *parent, uintptr_t pc)
{
    return ((pc ^ (uintptr_t)parent << 7) * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - SLOTS_LOG2);
}

static const struct site_node *add_to_tree(struct frame frame)
{
    struct site_node spares[SITE_DEPTH];
    lock_acquire(&site_lock);
    if (!cache)
        cache = os_map(sizeof(cache_slot) << SLOTS_LOG2);
    const struct site_node *site = site_resolve(frame, spares);
    lock_release(&site_lock);
    return site->is_cached ? site : NULL;
}

static MCXT_SLOW const struct site_node *find_in_tree(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    struct frame frame = {pc, sp, fp};
    const struct site_node *site = cache ? site_lookup(frame) : NULL;
    if (!site)
        site = add_to_tree(frame);

    /* A step that has not led to real code yet may not be taken without asking the kernel. */
    cache_slot *slots = cache;
    for (const struct site_node *node = site; slots && node; node = node->parent)
        if (node->is_last || node->is_proven)
            atomic_store_explicit(&slots[slot_index(node->parent, node->pc)], node,
                                  memory_order_release);
    return site;
}

const struct site_node *site_cache_find(uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    cache_slot *slots = atomic_load_explicit(&cache, memory_order_acquire);
    uint32_t epoch = atomic_load_explicit(&site_epoch, memory_order_relaxed);
    struct frame frame = {pc, sp, fp};
    const struct site_node *parent = NULL;
    if (unlikely(!slots))
        return find_in_tree(pc, sp, fp);
#pragma GCC unroll 4
    for (unsigned depth = 0; depth < SITE_DEPTH; depth++) {
        const struct site_node *node =
            atomic_load_explicit(&slots[slot_index(parent, frame.pc)], memory_order_acquire);
        if (unlikely(!node || node->pc != frame.pc || node->parent != parent ||
                     atomic_load_explicit(&node->epoch, memory_order_relaxed) != epoch))
            break;
        uintptr_t address = node->is_last ? 0 : frame_address(&node->step, &frame);
        if (!address)
            return node;
        frame_leave(&node->step, address, &frame);
        parent = node;
    }
    return find_in_tree(pc, sp, fp);
}
