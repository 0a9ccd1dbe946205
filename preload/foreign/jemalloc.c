#include "foreign/jemalloc.h"

#include <errno.h>

#include "base/os.h"
#include "foreign/jemalloc_pages.h"
#include "foreign/jemalloc_private.h"
#include "foreign/jemalloc_shard.h"

/*
 * jemalloc returns pages only as later calls find them stale, so an idle process would keep
 * them all.  Purging whenever this much more was freed than allocated bounds that, and still
 * lets a loop reuse its buffers.
 */
#define PURGE_SURPLUS_BYTES (4 * MIB)

/* jemalloc's start-up needs more stack than a small thread has.  So may a signal handler. */
#define START_STACK_BYTES (256 * KIB)

/* A cache pins pages and so does the first mallctl(), so they wait for this many calls. */
#define HEAVY_USE_CALLS 1024

#define MIN_ALIGNMENT 16

/* An older jemalloc passes over those that it does not know: see stand_in_syscall(). */
const char *private_malloc_conf =
    /* Every arena has its own partly used pages. */
    "narenas:1,oversize_threshold:0,"
    /* Give address space back, and reserve none ahead. */
    "retain:false,dirty_decay_ms:1000,muzzy_decay_ms:0,dss:disabled,"
    /* Shards make their own caches: jemalloc crashes if it has no memory for an automatic one. */
    "tcache:false,lg_tcache_max:12,tcache_nslots_small_max:64,"
    /* Without its large size classes, a block that grows by realloc() is copied at every page. */
    "disable_large_size_classes:false,"
    /* Its test of madvise() fails, aloud, under mlockall(). */
    "trust_madvise:true,background_thread:false,abort_conf:false";

static atomic_bool started, has_refused;
static atomic_size_t returned_extents;

/* If this declines, jemalloc discards the pages and keeps their addresses for reuse. */
static bool keep_or_unmap(extent_hooks_t *self, void *start, size_t size, bool committed,
                          unsigned arena)
{
    (void)self, (void)committed, (void)arena;
    returned_extents++;
    return !(jemalloc_pages_should_unmap(start, size) && jemalloc_pages_unmap(start, size));
}

static void install_hooks(void)
{
    extent_hooks_t *defaults = NULL;
    size_t size = sizeof(extent_hooks_t *);
    if (private_mallctl("arena.0.extent_hooks", &defaults, &size, NULL, 0) != 0)
        return;

    static extent_hooks_t hooks;
    static atomic_flag installed = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&installed))
        return;
    hooks = *defaults;
    hooks.dalloc = keep_or_unmap;
    extent_hooks_t *ours = &hooks;
    private_mallctl("arena.0.extent_hooks", NULL, NULL, &ours, size);
}

static void start(void)
{
    errno = 0;
    /* Any call starts jemalloc, and this one does nothing else.  It gives 0 on failure. */
    atomic_store_explicit(&started, private_nallocx(1, 0) != 0, memory_order_release);
    /* It will never start on pages larger than it was built for, or with no thread key left. */
    has_refused = !started && (os_page_size() > OS_SMALLEST_PAGE || errno == EAGAIN);
}

static bool has_started(void)
{
    return atomic_load_explicit(&started, memory_order_acquire);
}

/* Called inside the gate, so no fork() finds the lock taken. */
static MCXT_COLD bool try_to_start(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static THREAD_LOCAL bool starting;
    if (starting)
        return true; /* jemalloc expects to be called back by pthread_setspecific() */

    pthread_mutex_lock(&lock);
    char *stack = has_started() || has_refused ? NULL : os_map(START_STACK_BYTES);
    if (stack) {
        starting = true;
        call_on_stack(start, stack + START_STACK_BYTES);
        starting = false;
        os_unmap(stack, START_STACK_BYTES);
    }
    pthread_mutex_unlock(&lock);
    return has_started();
}

static void purge(void)
{
    private_mallctl("arena.0.purge", NULL, NULL, NULL, 0);
}

static MCXT_COLD void prepare_for_heavy_use(struct jemalloc_shard *shard)
{
    install_hooks();
    size_t size = sizeof shard->cache;
    shard->has_cache = private_mallctl("tcache.create", &shard->cache, &size, NULL, 0) == 0;
}

static void destroy_cache(struct jemalloc_shard *shard)
{
    if (shard->has_cache)
        private_mallctl("tcache.destroy", NULL, NULL, &shard->cache, sizeof shard->cache);
    shard->has_cache = false;
}

static int cache_flag(struct jemalloc_shard *shard)
{
    if (unlikely(!shard->has_cache) && ++shard->uncached_calls % HEAVY_USE_CALLS == 0)
        prepare_for_heavy_use(shard);
    return shard->has_cache ? MALLOCX_TCACHE((int)shard->cache) : MALLOCX_TCACHE_NONE;
}

static void account(struct jemalloc_shard *shard, size_t allocated, size_t freed)
{
    size_t live = atomic_load_explicit(&shard->live_bytes, memory_order_relaxed);
    atomic_store_explicit(&shard->live_bytes, live + allocated - freed, memory_order_relaxed);

    shard->surplus_bytes -= min_size(shard->surplus_bytes, allocated);
    shard->surplus_bytes += freed;
    if (unlikely(shard->surplus_bytes > PURGE_SURPLUS_BYTES)) {
        shard->surplus_bytes = 0;
        purge();
    }
}

/* Below 16 bytes jemalloc aligns to 8, and for 0 it is undefined. */
static size_t padded(size_t size)
{
    return max_size(size, MIN_ALIGNMENT);
}

bool jemalloc_is_built_in(void)
{
    return true;
}

bool jemalloc_is_unusable(void)
{
    return has_refused;
}

void *jemalloc_allocate(size_t size, size_t alignment, bool zeroed)
{
    int flags = (alignment > MIN_ALIGNMENT ? MALLOCX_LG_ALIGN(lowest_bit(alignment)) : 0) |
                (zeroed ? MALLOCX_ZERO : 0);
    int saved = errno;
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    void *pointer = NULL;
    if (likely(has_started()) || try_to_start())
        pointer = private_mallocx(padded(size), flags | cache_flag(shard));
    if (likely(pointer))
        account(shard, private_sallocx(pointer, 0), 0);
    jemalloc_shard_unlock(shard);
    errno = saved;
    return pointer;
}

bool jemalloc_owns(const void *pointer)
{
    return jemalloc_pages_contain(pointer);
}

void jemalloc_free(void *pointer)
{
    int saved = errno;
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    size_t size = private_sallocx(pointer, 0);
    private_sdallocx(pointer, size, cache_flag(shard));
    account(shard, 0, size);
    jemalloc_shard_unlock(shard);
    errno = saved;
}

void *jemalloc_reallocate(void *pointer, size_t size)
{
    int saved = errno;
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    size_t old_size = private_sallocx(pointer, 0);
    void *resized = private_rallocx(pointer, padded(size), cache_flag(shard));
    if (resized) {
        size_t new_size = private_sallocx(resized, 0);
        size_t unmoved = resized == pointer ? min_size(old_size, new_size) : 0;
        account(shard, new_size - unmoved, old_size - unmoved);
    }
    jemalloc_shard_unlock(shard);
    errno = saved;
    return resized;
}

size_t jemalloc_usable_size(const void *pointer)
{
    int saved = errno;
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    size_t size = private_sallocx(pointer, 0);
    jemalloc_shard_unlock(shard);
    errno = saved;
    return size;
}

static size_t read_statistic(const char *name)
{
    size_t value = 0;
    size_t size = sizeof value;
    private_mallctl(name, &value, &size, NULL, 0);
    return value;
}

struct jemalloc_usage jemalloc_usage(void)
{
    if (!has_started())
        return (struct jemalloc_usage){0};

    int saved = errno;
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    uint64_t epoch = 1; /* writing it refreshes the statistics */
    private_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    size_t held = read_statistic("stats.resident");
    jemalloc_shard_unlock(shard);
    errno = saved;

    size_t live = jemalloc_shards_total_live_bytes();
    return (struct jemalloc_usage){.live_bytes = live, .held_bytes = max_size(held, live)};
}

bool jemalloc_trim(void)
{
    if (!has_started())
        return false;

    int saved = errno;
    size_t before = returned_extents;
    jemalloc_shards_visit_all(destroy_cache);
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    install_hooks();
    purge();
    jemalloc_shard_unlock(shard);
    errno = saved;
    return returned_extents != before;
}

void jemalloc_before_fork(void)
{
    jemalloc_shards_before_fork();
}

void jemalloc_after_fork(void)
{
    int saved = errno;
    jemalloc_shards_after_fork();
    errno = saved;
}
