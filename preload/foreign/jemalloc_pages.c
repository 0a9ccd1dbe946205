/*
 * Invariant: a page is in the set only while jemalloc has it mapped.  So it is added after mmap()
 * and removed before munmap(), at which point the kernel may give the page to anyone.
 */
#include "foreign/jemalloc_pages.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/address_set.h"
#include "base/os.h"
#include "pages/ledger_entries.h"

/* Far below vm.max_map_count, and more than a heap that is not riddled with holes needs. */
#define RUN_LIMIT 512
/* Holes this large are few, and their address space matters under `ulimit -v`. */
#define ALWAYS_UNMAP_BYTES (16 * MIB)

/* The block of metadata that jemalloc maps for its second GiB, with room to align it. */
#define INDEX_BYTES (8 * MIB)

static struct address_set pages;
static atomic_long runs; /* of neighbouring pages: each costs a kernel mapping */
static THREAD_LOCAL size_t last_mapped_bytes;
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;

bool jemalloc_pages_contain(const void *address)
{
    return address_set_contains(&pages, address);
}

static int owned_neighbours(const char *start, size_t size)
{
    return jemalloc_pages_contain(start - 1) + jemalloc_pages_contain(start + size);
}

/*
 * Like our set, jemalloc's index of its pages has a leaf for each GiB.  If it gets a mapping and
 * then has no memory for the leaf, it fails the request and forgets the mapping, whose addresses
 * are then lost for good.  So a mapping that reaches a new GiB must leave room for the leaf.
 */
static bool can_be_indexed(const char *start, size_t size)
{
    bool is_starting = runs == 0; /* its first mapping is metadata, which it does not index */
    if (is_starting || (address_set_has_reached(&pages, start) &&
                        address_set_has_reached(&pages, start + size - 1)))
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

    last_mapped_bytes = size;
    pthread_mutex_lock(&writer_lock);
    if (address_set_add(&pages, start, size)) {
        runs += 1 - owned_neighbours(start, size);
        entries_add_jemalloc((uintptr_t)start, size);
    } else {
        address_set_remove(&pages, start, size);
        os_unmap(start, size);
        start = NULL;
    }
    pthread_mutex_unlock(&writer_lock);
    return start;
}

bool jemalloc_pages_unmap(void *start, size_t size)
{
    pthread_mutex_lock(&writer_lock);
    address_set_remove(&pages, start, size);
    bool unmapped = os_unmap(start, size);
    if (unmapped) {
        runs -= 1 - owned_neighbours(start, size);
        entries_remove_jemalloc((uintptr_t)start, size);
    } else {
        address_set_add(&pages, start, size);
    }
    pthread_mutex_unlock(&writer_lock);
    return unmapped;
}

bool jemalloc_pages_should_unmap(const void *start, size_t size)
{
    return runs < RUN_LIMIT || size >= ALWAYS_UNMAP_BYTES || owned_neighbours(start, size) < 2;
}

/*
 * Padding that stays is never used, so it must not outlast a large chunk that is always unmapped.
 */
bool jemalloc_pages_should_trim(const void *start, size_t size)
{
    return last_mapped_bytes >= ALWAYS_UNMAP_BYTES || jemalloc_pages_should_unmap(start, size);
}
