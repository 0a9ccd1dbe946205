/*
 * Each function is the next definition of its name after the shim, which is the one that
 * the program would have been bound to.  All are looked up on first use.
 *
 * That definition may call back.  An interposer that forwards to __libc_malloc() reaches the
 * shim again, since the shim exports that name too, and the shim would send the call round
 * for ever.  So calls are counted per thread, and those nested too deeply go to glibc.
 *
 * In all but its newest versions glibc's malloc sets itself up at its first call, without a lock,
 * as it expects that before any thread.  So the shim wakes it, once, ahead of any call that could
 * be the first.  That calls getrandom(), which a seccomp filter may forbid by then, so it is not
 * woken without need.
 */
#include "foreign/system.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "site/exports.h"

/* An allocator may nest a few calls of its own, say through pthread_setspecific(). */
#define NESTING_LIMIT 4

struct allocator {
    __typeof__(malloc) *malloc;
    __typeof__(calloc) *calloc;
    __typeof__(memalign) *memalign;
    __typeof__(realloc) *realloc;
    __typeof__(free) *free;
    __typeof__(malloc_usable_size) *usable_size;
    __typeof__(malloc_trim) *trim;
    __typeof__(mallopt) *mallopt;
    struct mallinfo (*mallinfo)(void);
    __typeof__(mallinfo2) *mallinfo2; /* NULL before glibc 2.33 */
    __typeof__(malloc_stats) *stats;
    __typeof__(malloc_info) *info;
};

/* Written once, before `started` is set. */
static struct allocator next;
static struct allocator glibc;
static unsigned nesting_limit;
static bool next_is_jemalloc;
static atomic_bool started;

/* glibc is awake too, and the kept options have been passed on. */
static atomic_bool started_with_glibc;

static THREAD_LOCAL unsigned nesting;

static const struct extra_heap *_Atomic extra_heap;

/*
 * What mallopt() was given, by parameter, for an allocator that starts later.  glibc numbers the
 * parameters downwards from M_MXFAST.
 */
static struct {
    atomic_bool is_set;
    atomic_int value;
} kept_options[M_MXFAST - M_ARENA_MAX + 1];

static const struct link_map *after_shim(void)
{
    return exports_successor(exports_shim());
}

void *system_next(const char *name)
{
    void *function = exports_find_from(after_shim(), name);
    return function ? function : exports_find_in_libdl(name);
}

void system_once(pthread_once_t *once, void function(void))
{
    __typeof__(pthread_once) *libcs = exports_find(exports_libc(), "pthread_once");
    (libcs ? libcs : pthread_once)(once, function);
}

const struct link_map *system_module(void)
{
    for (const struct link_map *module = after_shim(); module; module = exports_successor(module))
        if (exports_find(module, "malloc"))
            return module;
    return exports_libc();
}

void *system_extension(const char *name)
{
    return exports_find(system_module(), name);
}

static bool system_is_libc(void)
{
    return system_module() == exports_libc();
}

static bool system_is_jemalloc(void)
{
    return system_extension("mallocx") != NULL;
}

static void find_allocator(struct allocator *allocator, const struct link_map *from)
{
    allocator->malloc = exports_find_from(from, "malloc");
    allocator->calloc = exports_find_from(from, "calloc");
    allocator->memalign = exports_find_from(from, "memalign");
    allocator->realloc = exports_find_from(from, "realloc");
    allocator->free = exports_find_from(from, "free");
    allocator->usable_size = exports_find_from(from, "malloc_usable_size");
    allocator->trim = exports_find_from(from, "malloc_trim");
    allocator->mallopt = exports_find_from(from, "mallopt");
    allocator->mallinfo = exports_find_from(from, "mallinfo");
    allocator->mallinfo2 = exports_find_from(from, "mallinfo2");
    allocator->stats = exports_find_from(from, "malloc_stats");
    allocator->info = exports_find_from(from, "malloc_info");
}

static struct mallinfo2 usage_of(const struct allocator *allocator)
{
    if (allocator->mallinfo2)
        return allocator->mallinfo2();
    struct mallinfo info = allocator->mallinfo();
    return (struct mallinfo2){
        .arena = (unsigned)info.arena,
        .ordblks = (unsigned)info.ordblks,
        .smblks = (unsigned)info.smblks,
        .hblks = (unsigned)info.hblks,
        .hblkhd = (unsigned)info.hblkhd,
        .fsmblks = (unsigned)info.fsmblks,
        .uordblks = (unsigned)info.uordblks,
        .fordblks = (unsigned)info.fordblks,
        .keepcost = (unsigned)info.keepcost,
    };
}

/* A call that comes back from such an interposer is meant for glibc, and it may hold a lock. */
static bool next_forwards_by_alias(void)
{
    static const char aliases[][16] = {"__libc_malloc", "__libc_calloc", "__libc_memalign",
                                       "__libc_realloc", "__libc_free"};
    for (const struct link_map *module = after_shim(); module != exports_libc();
         module = exports_successor(module))
        for (size_t i = 0; i < COUNT_OF(aliases); i++)
            if (exports_find(module, aliases[i] + sizeof "__libc_" - 1) &&
                exports_lacks(module, aliases[i]))
                return true;
    return false;
}

/* Counts a call, which leave() ends. */
MCXT_FAST const struct allocator *enter_started(void)
{
    return nesting++ < nesting_limit ? &next : &glibc;
}

MCXT_FAST void *leave(void *result)
{
    nesting--;
    return result;
}

bool system_is_being_called(void)
{
    return nesting > 0;
}

static int call_mallopt(int parameter, int value)
{
    int accepted = enter_started()->mallopt(parameter, value);
    leave(NULL);
    return accepted;
}

static void find_allocators(void)
{
    find_allocator(&next, after_shim());
    find_allocator(&glibc, exports_libc());
    nesting_limit = next_forwards_by_alias() ? 1 : NESTING_LIMIT;
    next_is_jemalloc = system_is_jemalloc();
    started = true;
}

static void ensure_started(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved = errno;
    if (!started)
        system_once(&once, find_allocators);
    errno = saved;
}

static void make_first_call(void)
{
    struct allocator libcs; /* `glibc` may not be filled in yet */
    find_allocator(&libcs, exports_libc());
    usage_of(&libcs);
}

void system_wake_glibc(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool is_awake;
    if (!is_awake) {
        system_once(&once, make_first_call);
        is_awake = true;
    }
}

/*
 * The waking comes first, since other threads pass calls on as soon as `started` is set.  The
 * options are passed outside any once, since an interposer may come back to this file.
 */
static void start_with_glibc(void)
{
    if (started_with_glibc)
        return;
    int saved = errno;
    system_wake_glibc();
    ensure_started();
    for (int i = 0; i < (int)COUNT_OF(kept_options); i++)
        if (atomic_exchange(&kept_options[i].is_set, false))
            call_mallopt(M_MXFAST - i, kept_options[i].value);
    errno = saved;
    started_with_glibc = true;
}

/* Any other may be a wrapper of glibc's.  Not "mi_malloc", which profilers wrap too. */
static bool next_has_own_heap(void)
{
    return system_is_jemalloc() || system_extension("tc_malloc") ||
           system_extension("mi_malloc_usable_size");
}

void system_start(void)
{
    static atomic_bool is_done;
    if (likely(is_done))
        return;
    if (next_has_own_heap())
        ensure_started();
    else
        start_with_glibc();
    is_done = true;
}

MCXT_FAST const struct allocator *enter_to_allocate(void)
{
    system_start();
    return enter_started();
}

/* Another allocator leaves to glibc each call for tuning or asking that it does not define. */
static void prepare_to_call(const char *name)
{
    if (!started_with_glibc && (system_is_libc() || !system_extension(name)))
        start_with_glibc();
}

/* A block shows that its maker is awake, but only without an interposer is that surely glibc. */
static MCXT_SLOW void start_for_a_block(void)
{
    if (system_is_libc())
        start_with_glibc();
    else
        ensure_started();
}

/* The main heap is in one piece.  With no limit on the stack, other mappings lie below it. */
static bool program_lies_between(uintptr_t low, uintptr_t high)
{
    uintptr_t program = (uintptr_t)exports_program()->l_ld;
    return low < program && program < high;
}

/*
 * jemalloc crashes on a pointer that it did not make.  Only glibc's main heap can be told
 * safely: it ends at the program break, and is no larger than glibc says.
 */
static MCXT_SLOW bool is_in_glibc_main_heap(uintptr_t address)
{
    static atomic_uintptr_t known_start = UINTPTR_MAX;
    uintptr_t end = (uintptr_t)sbrk(0);
    if (address >= end || program_lies_between(address, end))
        return false;
    if (address >= atomic_load_explicit(&known_start, memory_order_relaxed))
        return true;
    start_with_glibc();
    if (end - address > usage_of(&glibc).arena)
        return false;
    atomic_store_explicit(&known_start, address, memory_order_relaxed);
    return true;
}

bool system_is_stray(const void *pointer)
{
    if (unlikely(!started))
        start_for_a_block();
    return next_is_jemalloc && pointer && is_in_glibc_main_heap((uintptr_t)pointer);
}

MCXT_FAST const struct allocator *enter_owner(const void *pointer)
{
    bool is_stray = system_is_stray(pointer);
    const struct allocator *allocator = enter_started();
    return is_stray ? &glibc : allocator;
}

void system_add_heap(const struct extra_heap *heap)
{
    extra_heap = heap;
}

MCXT_FAST const struct extra_heap *extra_heap_of(const void *pointer)
{
    const struct extra_heap *heap = atomic_load_explicit(&extra_heap, memory_order_acquire);
    return unlikely(heap) && heap->owns(pointer) ? heap : NULL;
}

void *system_malloc(size_t size)
{
    return leave(enter_to_allocate()->malloc(size));
}

void *system_calloc(size_t count, size_t size)
{
    return leave(enter_to_allocate()->calloc(count, size));
}

void *system_memalign(size_t alignment, size_t size)
{
    return leave(enter_to_allocate()->memalign(alignment, size));
}

void *system_realloc(void *pointer, size_t size)
{
    const struct extra_heap *heap = extra_heap_of(pointer);
    if (heap)
        return heap->realloc(pointer, size);
    return leave(enter_owner(pointer)->realloc(pointer, size));
}

void system_free(void *pointer)
{
    const struct extra_heap *heap = extra_heap_of(pointer);
    if (heap) {
        heap->free(pointer);
        return;
    }
    enter_owner(pointer)->free(pointer);
    leave(NULL);
}

size_t system_usable_size(void *pointer)
{
    const struct extra_heap *heap = extra_heap_of(pointer);
    if (heap)
        return heap->usable_size(pointer);
    size_t size = enter_owner(pointer)->usable_size(pointer);
    leave(NULL);
    return size;
}

int system_malloc_trim(size_t pad)
{
    if (!started)
        return 0;
    prepare_to_call("malloc_trim");
    int released = enter_started()->trim(pad);
    leave(NULL);
    return released;
}

struct mallinfo2 system_mallinfo2(void)
{
    if (!started)
        return (struct mallinfo2){0};
    prepare_to_call(next.mallinfo2 ? "mallinfo2" : "mallinfo");
    struct mallinfo2 info = usage_of(enter_started());
    leave(NULL);
    return info;
}

/* Of the glibc that is running, which may be newer than the one that the shim was built with. */
static bool glibc_is_before(unsigned minor)
{
    const char *version = gnu_get_libc_version();
    if (version[0] != '2' || version[1] != '.')
        return false;
    unsigned running = 0;
    for (const char *digit = version + 2; *digit >= '0' && *digit <= '9'; digit++)
        running = running * 10 + (unsigned)(*digit - '0');
    return running < minor;
}

/* glibc takes any value but for two limits.  One went with the fast bins, and one was lifted. */
static bool glibc_accepts(int parameter, int value)
{
    if (parameter == M_MXFAST && glibc_is_before(43))
        return (size_t)value <= 80 * sizeof(size_t) / 4;
    if (parameter == M_MMAP_THRESHOLD && glibc_is_before(35))
        return (size_t)value <= 4 * MIB * sizeof(long);
    return true;
}

static bool glibc_ignores(int parameter, int value)
{
    return (parameter == M_ARENA_TEST || parameter == M_ARENA_MAX) && value <= 0;
}

int system_mallopt(int parameter, int value)
{
    bool can_be_kept =
        parameter <= M_MXFAST && parameter >= M_ARENA_MAX && !glibc_ignores(parameter, value);
    if (!started) {
        bool is_accepted = glibc_accepts(parameter, value);
        if (is_accepted && can_be_kept) {
            kept_options[M_MXFAST - parameter].value = value;
            kept_options[M_MXFAST - parameter].is_set = true;
        }
        /* Sequentially consistent, so either the start sees the option or this sees the start. */
        if (!started)
            return is_accepted;
    }
    prepare_to_call("mallopt");
    if (can_be_kept) /* An older value must not follow this one. */
        kept_options[M_MXFAST - parameter].is_set = false;
    return call_mallopt(parameter, value);
}

/* These two have no alias to come back by, and they print, which allocates: so no counting. */
void system_malloc_stats(void)
{
    system_start();
    prepare_to_call("malloc_stats");
    next.stats();
}

int system_malloc_info(int options, FILE *stream)
{
    system_start();
    prepare_to_call("malloc_info");
    return next.info(options, stream);
}
