#include "modes/background/background.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "heap/heap.h"
#include "heap/purge.h"
#include "learn/learner.h"
#include "pages/page_cache.h"
#include "site/exports.h"
#include "site/loader.h"

#define ROUND_MS 100

/* A cache is emptied after half a second without a call, when an active one is first halved. */
#define QUIET_ROUNDS 5

/*
 * The thread costs some pages itself, and some programs can only work while they have one thread.
 */
#define LEAST_BYTES_TO_START (256 * KIB)
#define LEAST_CACHES_TO_START 4

#define RETRY_MS 1000

/* With room for a hook on madvise(). */
#define STACK_SIZE (256 * KIB)

enum state {
    ABSENT,
    STARTING,
    WORKING,
    ASLEEP, /* until a call wakes it */
    STOPPING
};

static _Atomic uint32_t state;
static pthread_t thread;
static pid_t own_pid;
static _Atomic uint64_t next_attempt;

static bool change_state(uint32_t from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

/* True if nothing is left for a later round. */
static bool do_round(void)
{
    if (!gate_enter_within(0))
        return false;
    bool is_done = parking_empty_quiet_caches(QUIET_ROUNDS);
    learner_report();
    heap_do_timed_work(os_milliseconds());
    gate_leave();
    return is_done && page_cache_waiting_bytes() == 0 && !purge_is_pending();
}

/* It says that it is asleep and then looks again, so that a call either is seen or sees that. */
static void *work(void *unused)
{
    prctl(PR_SET_NAME, "mcxt-background");
    while (state == STARTING)
        os_wait(&state, STARTING);
    while (state != STOPPING) {
        if (do_round() && change_state(WORKING, ASLEEP)) {
            if (do_round())
                os_wait(&state, ASLEEP);
            change_state(ASLEEP, WORKING);
        }
        os_wait_at_most(&state, WORKING, ROUND_MS * 1000);
    }
    return unused;
}

static const struct link_map *module_at_address(uintptr_t address)
{
    struct loaded_object object;
    return loader_find(address, &object) ? object.link_map : NULL;
}

static bool defines_an_allocator(const struct link_map *module)
{
    return exports_find(module, "malloc") || exports_find(module, "calloc") ||
           exports_find(module, "realloc") || exports_find(module, "free");
}

/*
 * glibc allocates and frees while it holds locks that pthread_create() takes, and while it changes
 * the list of modules that have thread-local data.  So the thread is only started from a call that
 * the program itself has made, and not by way of another malloc, which glibc may have called.
 */
static bool is_safe_caller(uintptr_t caller)
{
    const struct link_map *module = module_at_address(caller);
    return !module ||
           (module != exports_libc() && module != exports_loader() && module != exports_shim() &&
            !defines_an_allocator(module) && !exports_find(module, "pthread_create"));
}

/* glibc takes the program's thread-local data out of a stack, and only this tells how much. */
static size_t stack_overhead(const pthread_attr_t *attributes)
{
    size_t (*least_stack)(const pthread_attr_t *) =
        exports_find_from(exports_program(), "__pthread_get_minstack");
    return least_stack ? least_stack(attributes) : 0;
}

/* The thread inherits the mask. */
static bool create_thread(void)
{
    sigset_t all, saved;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE + stack_overhead(&attributes));
    int error = pthread_create(&thread, &attributes, work, NULL);
    if (error == EINVAL)
        error = pthread_create(&thread, NULL, work, NULL);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error == 0;
}

/* Only by a thread with a cache, whose exit will be seen; and not in the child of a vfork(). */
static MCXT_COLD void start(uintptr_t caller)
{
    heap_create_cache_if_due();
    if (!parked_cache || !gate_is_open_to_caller() || os_milliseconds() < next_attempt ||
        !is_safe_caller(caller) || getpid() != own_pid || !change_state(ABSENT, STARTING))
        return;
    int saved_errno = errno;
    bool is_created = create_thread();
    if (!is_created)
        next_attempt = os_milliseconds() + RETRY_MS;
    state = is_created ? WORKING : ABSENT;
    os_wake_one(&state);
    errno = saved_errno;
}

/* The process ends with its last thread, which must be one of the program's own. */
static void stop(void)
{
    uint32_t seen = state;
    do {
        /* The child of a fork that ran no handlers has our state, and not our thread. */
        if ((seen != WORKING && seen != ASLEEP) || getpid() != own_pid)
            return;
    } while (!atomic_compare_exchange_weak(&state, &seen, STOPPING));
    int cancel_state;
    os_wake_one(&state);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, &cancel_state);
    state = ABSENT;
}

void background_turn_on(void)
{
    own_pid = getpid();
    parking_turn_on(stop);
}

void background_end_call(bool has_claimed, uintptr_t caller)
{
    if (has_claimed)
        parking_park();
    uint32_t seen = state;
    if (likely(seen == WORKING))
        return;
    if (seen == ASLEEP && change_state(ASLEEP, WORKING))
        os_wake_one(&state);
    else if (seen == ABSENT && (page_cache_waiting_bytes() >= LEAST_BYTES_TO_START ||
                                parking_cache_count() >= LEAST_CACHES_TO_START))
        start(caller);
}

void background_after_fork(void)
{
    state = ABSENT;
    own_pid = getpid();
}
