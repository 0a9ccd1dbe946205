/*
 * Each page holds records of one size, after a header.  Pages are small so that the few
 * records which outlive a burst pin little.  This cannot be a slab context: it is where the
 * state of those comes from.
 *
 * There are several pools, each behind its own lock.  All threads start on the first, and one moves
 * on only when it keeps colliding with others, because each pool has part-filled pages of its own.
 */
#include "pages/meta.h"

#include <string.h>

#include "base/lock.h"
#include "base/ring.h"
#include "pages/ledger.h"

#define PAGE 4096
#define GROUP_PAGES 64

/* Empty pages that stay resident, so that a block made and dropped in a loop is cheap. */
#define SPARE_PAGES 8

#define POOL_COUNT 16

/* One mapping.  This lies in its first page, which is therefore never returned. */
struct group {
    struct ring link; /* in `groups` while it has an unused page */
    uint64_t unused;
};

struct page {
    struct ring link; /* in `roomy` while it has room, or in `spares` */
    struct page *first_in_group;
    uint64_t vacant;
    uint16_t record_size;
    uint16_t live;
    uint8_t pool;
    struct group group; /* only in the first */
};

_Static_assert(sizeof(struct page) <= META_ALIGNMENT, "the header takes one line");
_Static_assert(META_MAX_SIZE == PAGE - META_ALIGNMENT, "a record takes at most the others");

struct pool {
    _Alignas(CACHE_LINE) struct lock lock;
    struct contention contention;
    uint8_t spare_count;
    struct ring groups, spares;
    struct ring roomy[META_MAX_SIZE / META_ALIGNMENT + 1];
};

static struct pool pools[POOL_COUNT];
static THREAD_LOCAL uint8_t own_pool;
static _Atomic size_t page_count;

static void add_unused(struct pool *pool, struct group *group, uint64_t pages)
{
    if (!group->unused)
        ring_append(&pool->groups, &group->link);
    group->unused |= pages;
}

static void remove_unused(struct group *group, uint64_t pages)
{
    group->unused &= ~pages;
    if (!group->unused)
        ring_remove(&group->link);
}

/* Drops the lock for the system calls. */
static bool add_group(struct pool *pool)
{
    /* The first is too small for a huge page, and start-up is spared a call. */
    void *(*map)(size_t) = page_count == 0 ? os_map : os_map_sparse;
    lock_release(&pool->lock);
    struct page *first = map((size_t)GROUP_PAGES * PAGE);
    lock_acquire(&pool->lock);
    if (first)
        add_unused(pool, &first->group, UINT64_MAX);
    return first != NULL;
}

static void count_pages(int change)
{
    page_count += change;
    if (ledger)
        SHARED_STORE(ledger->metadata_bytes, meta_bytes());
}

static struct page *take_page(struct pool *pool)
{
    struct page *page = (struct page *)ring_newest(&pool->spares);
    if (page) {
        ring_remove(&page->link);
        pool->spare_count--;
        return page;
    }
    if (!ring_oldest(&pool->groups) && !add_group(pool))
        return NULL;
    struct page *first = CONTAINER_OF(ring_oldest(&pool->groups), struct page, group.link);
    unsigned index = lowest_bit(first->group.unused);
    remove_unused(&first->group, (uint64_t)1 << index);
    page = (struct page *)((char *)first + (size_t)index * PAGE);
    page->first_in_group = first;
    count_pages(1);
    return page;
}

/* Drops the lock for the system call, during which nobody else can take the pages. */
static void return_page(struct pool *pool, struct page *page)
{
    ring_remove(&page->link);
    if (pool->spare_count < SPARE_PAGES) {
        ring_append(&pool->spares, &page->link);
        pool->spare_count++;
        return;
    }
    char *start = (char *)page->first_in_group;
    struct group *group = &page->first_in_group->group;
    size_t index = (size_t)((char *)page - start) / PAGE;
    add_unused(pool, group, (uint64_t)1 << index);
    count_pages(-1);

    /* The kernel's pages may be larger than ours. */
    size_t together = os_page_size() / PAGE, first = align_down(index, together);
    uint64_t wanted = (((uint64_t)1 << together) - 1) << first;
    if (first == 0 || (group->unused & wanted) != wanted)
        return;
    remove_unused(group, wanted);
    lock_release(&pool->lock);
    os_discard(start + first * PAGE, together * PAGE);
    lock_acquire(&pool->lock);
    add_unused(pool, group, wanted);
}

static struct page *page_with_room(struct pool *pool, size_t record_size)
{
    struct ring *list = &pool->roomy[record_size / META_ALIGNMENT];
    struct page *page = (struct page *)ring_oldest(list);
    if (page)
        return page;
    page = take_page(pool);
    if (!page)
        return NULL;
    page->record_size = (uint16_t)record_size;
    page->pool = (uint8_t)(pool - pools);
    page->live = 0;
    page->vacant = ((uint64_t)1 << META_MAX_SIZE / record_size) - 1;
    ring_append(list, &page->link);
    return page;
}

static struct pool *lock_own_pool(void)
{
    struct pool *pool = &pools[own_pool];
    if (!lock_try_counted(&pool->lock, &pool->contention) &&
        lock_wait_counted(&pool->lock, &pool->contention)) {
        pool->contention = (struct contention){0};
        own_pool = (own_pool + 1) % POOL_COUNT;
    }
    return pool;
}

void *meta_alloc(size_t size)
{
    char *record = NULL;
    size = align_up(size, META_ALIGNMENT);
    struct pool *pool = lock_own_pool();
    struct page *page = page_with_room(pool, size);
    if (page) {
        record = (char *)page + META_ALIGNMENT + lowest_bit(page->vacant) * size;
        page->live++;
        page->vacant &= page->vacant - 1;
        if (!page->vacant)
            ring_remove(&page->link);
    }
    lock_release(&pool->lock);
    return record ? memset(record, 0, size) : NULL;
}

void meta_free(void *record)
{
    struct page *page = (struct page *)align_down((uintptr_t)record, PAGE);
    uint32_t offset = (uint32_t)((char *)record - (char *)page) - META_ALIGNMENT;
    struct pool *pool = &pools[page->pool];
    lock_acquire(&pool->lock);
    if (!page->vacant)
        ring_append(&pool->roomy[page->record_size / META_ALIGNMENT], &page->link);
    page->vacant |= (uint64_t)1 << offset / page->record_size;
    if (--page->live == 0)
        return_page(pool, page);
    lock_release(&pool->lock);
}

size_t meta_bytes(void)
{
    return page_count * PAGE;
}
