/*
 * One bit for every 4 KiB, in a tree of three levels.  Nodes are never freed, so readers need
 * no lock.  They take 1/32768 of the span of addresses that jemalloc has ever used.
 *
 * Invariant: a bit is set only while jemalloc has that page mapped.  So it is set after mmap()
 * and cleared before munmap(), at which point the kernel may give the page to anyone.
 */
#include "foreign/jemalloc_pages.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/os.h"
#include "watch/entries.h"

#define UNIT_SHIFT 12 /* no page is smaller */
#define LEAF_SHIFT 18
#define BRANCH_SHIFT 12
#define ROOT_SHIFT 6 /* 48 bits in all, the most that mmap() hands out unasked */

/* Far below vm.max_map_count, and more than a heap that is not riddled with holes needs. */
#define RUN_LIMIT 512
/* Holes this large are few, and their address space matters under `ulimit -v`. */
#define ALWAYS_UNMAP_BYTES (4 * MIB)

/* The block of metadata that jemalloc maps for its second GiB, with room to align it. */
#define INDEX_BYTES (8 * MIB)

typedef _Atomic uint64_t bit_word;
typedef void *_Atomic node_link;

static node_link root[1 << ROOT_SHIFT];
static atomic_long runs; /* of neighbouring pages: each costs a kernel mapping */
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;

MCXT_FAST void *follow(node_link *link, size_t node_size, bool create)
{
    void *node = atomic_load_explicit(link, memory_order_acquire);
    if (!node && create && (node = os_map(node_size)) != NULL) {
        os_forbid_huge_pages(node, node_size);
        atomic_store_explicit(link, node, memory_order_release);
    }
    return node;
}

/* The word that holds this unit's bit, or NULL. */
MCXT_FAST bit_word *word_of(uint64_t unit, bool create)
{
    uint64_t leaf_number = unit >> LEAF_SHIFT;
    if (leaf_number >> BRANCH_SHIFT >= COUNT_OF(root))
        return NULL;
    node_link *branch =
        follow(&root[leaf_number >> BRANCH_SHIFT], sizeof(node_link) << BRANCH_SHIFT, create);
    if (!branch)
        return NULL;
    bit_word *leaf =
        follow(&branch[leaf_number % (1 << BRANCH_SHIFT)], (1 << LEAF_SHIFT) / 8, create);
    return leaf ? &leaf[unit % (1 << LEAF_SHIFT) / 64] : NULL;
}

bool jemalloc_pages_contain(const void *address)
{
    uint64_t unit = (uintptr_t)address >> UNIT_SHIFT;
    bit_word *word = word_of(unit, false);
    return word && (atomic_load_explicit(word, memory_order_relaxed) >> unit % 64 & 1);
}

/* False if a node could not be made, in which case only part of the range is marked. */
static bool mark(const void *start, size_t size, bool owned)
{
    uint64_t unit = (uintptr_t)start >> UNIT_SHIFT;
    for (size_t left = size >> UNIT_SHIFT; left > 0;) {
        size_t count = min_size(left, 64 - unit % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << unit % 64;
        bit_word *word = word_of(unit, owned);
        if (!word)
            return false;
        if (owned)
            atomic_fetch_or(word, bits);
        else
            atomic_fetch_and(word, ~bits);
        unit += count;
        left -= count;
    }
    return true;
}

static int owned_neighbours(const char *start, size_t size)
{
    return jemalloc_pages_contain(start - 1) + jemalloc_pages_contain(start + size);
}

/*
 * Like our tree, jemalloc's index of its pages has a leaf for each GiB.  If it gets a mapping and
 * then has no memory for the leaf, it fails the request and forgets the mapping, whose addresses
 * are then lost for good.  So a mapping that reaches a new GiB must leave room for the leaf.
 */
static bool can_be_indexed(const char *start, size_t size)
{
    uint64_t first = (uintptr_t)start >> UNIT_SHIFT, last = first + (size >> UNIT_SHIFT) - 1;
    bool is_starting = runs == 0; /* its first mapping is metadata, which it does not index */
    if (is_starting || (word_of(first, false) && word_of(last, false)))
        return true;
    void *room = os_map(INDEX_BYTES);
    if (room)
        os_unmap(room, INDEX_BYTES);
    return room != NULL;
}

void *jemalloc_pages_map(size_t size)
{
    void *start = os_map(size);
    if (!start)
        return NULL;
    if (!can_be_indexed(start, size)) {
        os_unmap(start, size);
        return NULL;
    }

    pthread_mutex_lock(&writer_lock);
    if (mark(start, size, true)) {
        runs += 1 - owned_neighbours(start, size);
        entries_add_jemalloc((uintptr_t)start, size);
    } else {
        mark(start, size, false);
        os_unmap(start, size);
        start = NULL;
    }
    pthread_mutex_unlock(&writer_lock);
    return start;
}

bool jemalloc_pages_unmap(void *start, size_t size)
{
    pthread_mutex_lock(&writer_lock);
    mark(start, size, false);
    bool unmapped = os_unmap(start, size);
    if (unmapped) {
        runs -= 1 - owned_neighbours(start, size);
        entries_remove_jemalloc((uintptr_t)start, size);
    } else {
        mark(start, size, true);
    }
    pthread_mutex_unlock(&writer_lock);
    return unmapped;
}

bool jemalloc_pages_should_unmap(const void *start, size_t size)
{
    return runs < RUN_LIMIT || size >= ALWAYS_UNMAP_BYTES || owned_neighbours(start, size) < 2;
}
