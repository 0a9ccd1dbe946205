#include "base/address_set.h"

#include <stdatomic.h>

#include "base/os.h"

/* With the root, these cover 48 bits, which is the most that mmap() hands out unasked. */
#define LEAF_UNITS ((size_t)1 << 18)
#define BRANCH_LEAVES ((size_t)1 << 12)

typedef _Atomic uint64_t bit_word;
typedef void *_Atomic node_link;

static MCXT_SLOW void *add_node(node_link *link, size_t size)
{
    void *node = os_map_sparse(size), *other = NULL;
    if (!node || atomic_compare_exchange_strong(link, &other, node))
        return node;
    os_unmap(node, size);
    return other;
}

MCXT_FAST void *follow(node_link *link, size_t node_size, bool may_add)
{
    void *node = atomic_load_explicit(link, memory_order_acquire);
    return node || !may_add ? node : add_node(link, node_size);
}

/* The word that holds this unit's bit, or NULL. */
MCXT_FAST bit_word *word_of(struct address_set *set, size_t unit, bool may_add)
{
    size_t leaf_number = unit / LEAF_UNITS, branch_number = leaf_number / BRANCH_LEAVES;
    if (branch_number >= COUNT_OF(set->root))
        return NULL;
    node_link *branch = follow(&set->root[branch_number], BRANCH_LEAVES * sizeof *branch, may_add);
    if (!branch)
        return NULL;
    bit_word *leaf = follow(&branch[leaf_number % BRANCH_LEAVES], LEAF_UNITS / 8, may_add);
    return leaf ? &leaf[unit % LEAF_UNITS / 64] : NULL;
}

bool address_set_contains(struct address_set *set, const void *address)
{
    size_t unit = (uintptr_t)address / OS_SMALLEST_PAGE;
    bit_word *word = word_of(set, unit, false);
    return word && (atomic_load_explicit(word, memory_order_relaxed) >> unit % 64 & 1);
}

bool address_set_has_reached(struct address_set *set, const void *address)
{
    return word_of(set, (uintptr_t)address / OS_SMALLEST_PAGE, false) != NULL;
}

/* Only the words at the ends of a range can be shared with another. */
static void change_bits(bit_word *word, uint64_t bits, bool is_added)
{
    if (bits == UINT64_MAX)
        atomic_store_explicit(word, is_added ? bits : 0, memory_order_relaxed);
    else if (is_added)
        atomic_fetch_or(word, bits);
    else
        atomic_fetch_and(word, ~bits);
}

static bool change(struct address_set *set, const void *start, size_t size, bool is_added)
{
    size_t unit = (uintptr_t)start / OS_SMALLEST_PAGE;
    for (size_t left = size / OS_SMALLEST_PAGE; left > 0;) {
        size_t count = min_size(left, 64 - unit % 64);
        bit_word *word = word_of(set, unit, is_added);
        if (word)
            change_bits(word, UINT64_MAX >> (64 - count) << unit % 64, is_added);
        else if (is_added)
            return false;
        unit += count;
        left -= count;
    }
    return true;
}

bool address_set_add(struct address_set *set, const void *start, size_t size)
{
    return change(set, start, size, true);
}

void address_set_remove(struct address_set *set, const void *start, size_t size)
{
    change(set, start, size, false);
}

bool address_set_take(struct address_set *set, const void *address)
{
    size_t unit = (uintptr_t)address / OS_SMALLEST_PAGE;
    uint64_t bit = (uint64_t)1 << unit % 64;
    bit_word *word = word_of(set, unit, false);
    return word && (atomic_fetch_and(word, ~bit) & bit);
}
