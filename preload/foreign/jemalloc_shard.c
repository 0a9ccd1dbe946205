#include "foreign/jemalloc_shard.h"

#include <errno.h>
#include <string.h>

#include "base/glibc.h"
#include "base/os.h"
#include "foreign/jemalloc_private.h"

/* Shards are used only as threads collide, and each that is used has a cache to fill. */
#define SHARD_COUNT 16
/* link-jemalloc leaves a larger state where it is. */
#define STATE_BYTES 8192

static struct jemalloc_shard
    shards[SHARD_COUNT]; /* in glibc, a mutex of zeroes is an unlocked one */

static THREAD_LOCAL unsigned last_shard;
static THREAD_LOCAL unsigned holds; /* on shards[last_shard] */
static THREAD_LOCAL bool forks_alone;

int stand_in_pthread_key_create(pthread_key_t *key, void (*destructor)(void *));
int stand_in_pthread_setspecific(pthread_key_t key, const void *value);
int stand_in_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

#ifdef MCXT_JEMALLOC_TLS_MOVED

/* jemalloc's code adds this to the thread pointer to find its state. */
__attribute__((used)) THREAD_LOCAL uintptr_t jemalloc_state_offset;

/* TLS is moved on x86-64 only, where gcc has no __builtin_thread_pointer() before version 11. */
static uintptr_t thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static bool attach_state(struct jemalloc_shard *shard)
{
    static _Alignas(64) char first_state[STATE_BYTES];
    if (unlikely(!shard->state)) {
        shard->state = shard == shards && !shard->was_abandoned ? first_state : os_map(STATE_BYTES);
        if (!shard->state)
            return false;
        memcpy(shard->state, private_state_image, private_state_size);
    }
    jemalloc_state_offset = (uintptr_t)shard->state - thread_pointer();
    return true;
}

/* Shards outlive threads and survive fork(), so jemalloc need hear of neither. */
int stand_in_pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    (void)destructor;
    *key = 0;
    return 0;
}

int stand_in_pthread_setspecific(pthread_key_t key, const void *value)
{
    (void)key, (void)value;
    return 0;
}

int stand_in_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    (void)prepare, (void)parent, (void)child;
    return 0;
}

static void forget_other_threads(void)
{
}

#else

static void (*thread_destructor)(void *);
static void (*fork_prepare)(void);
static void (*fork_child)(void);

static bool attach_state(struct jemalloc_shard *shard)
{
    shard->state = (char *)shard; /* it only marks the shard as used */
    return true;
}

static void destroy_in_shard(void *state)
{
    struct jemalloc_shard *shard = jemalloc_shard_lock();
    thread_destructor(state);
    jemalloc_shard_unlock(shard);
}

int stand_in_pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    thread_destructor = destructor;
    errno = pthread_key_create(key, destroy_in_shard); /* for whoever is starting jemalloc */
    return errno;
}

int stand_in_pthread_setspecific(pthread_key_t key, const void *value)
{
    return pthread_setspecific(key, value);
}

int stand_in_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    (void)parent;
    fork_prepare = prepare;
    fork_child = child;
    return 0;
}

/* jemalloc lists its threads' states, whose memory the child will use for new threads. */
static void forget_other_threads(void)
{
    if (fork_child) {
        fork_prepare();
        fork_child();
    }
}

#endif

static MCXT_SLOW unsigned lock_another_shard(void)
{
    for (unsigned i = 0; i < SHARD_COUNT; i++)
        if (pthread_mutex_trylock(&shards[i].lock) == 0)
            return i;
    pthread_mutex_lock(&shards[last_shard].lock);
    return last_shard;
}

static MCXT_COLD void move_to_first_shard(void)
{
    pthread_mutex_unlock(&shards[last_shard].lock);
    pthread_mutex_lock(&shards[0].lock);
    last_shard = 0;
    attach_state(&shards[0]);
}

static void lock_a_shard(void)
{
    /* Until there are threads, glibc's lock needs no atomic instruction, but its trylock does. */
    if (!process_has_threads())
        pthread_mutex_lock(&shards[last_shard].lock);
    else if (pthread_mutex_trylock(&shards[last_shard].lock) != 0)
        last_shard = lock_another_shard();
}

struct jemalloc_shard *jemalloc_shard_lock(void)
{
    if (likely(holds == 0))
        lock_a_shard();
    holds++;
    if (unlikely(!attach_state(&shards[last_shard])))
        move_to_first_shard();
    return &shards[last_shard];
}

void jemalloc_shard_unlock(struct jemalloc_shard *shard)
{
    if (--holds == 0)
        pthread_mutex_unlock(&shard->lock);
}

void jemalloc_shards_visit_all(void (*visit)(struct jemalloc_shard *))
{
    /* Waiting for one shard while holding another could deadlock. */
    if (holds > 0) {
        struct jemalloc_shard *own = jemalloc_shard_lock();
        visit(own);
        jemalloc_shard_unlock(own);
        return;
    }

    unsigned usual_shard = last_shard;
    for (last_shard = 0; last_shard < SHARD_COUNT; last_shard++) {
        struct jemalloc_shard *shard = &shards[last_shard];
        pthread_mutex_lock(&shard->lock);
        holds++;
        if (shard->state && attach_state(shard))
            visit(shard);
        jemalloc_shard_unlock(shard);
    }
    last_shard = usual_shard;
}

size_t jemalloc_shards_total_live_bytes(void)
{
    size_t total = 0;
    for (unsigned i = 0; i < SHARD_COUNT; i++)
        total += atomic_load_explicit(&shards[i].live_bytes, memory_order_relaxed);
    /* A chunk may come and go between two of the reads, and be seen only going. */
    return total > PTRDIFF_MAX ? 0 : total;
}

void jemalloc_shards_before_fork(void)
{
    forks_alone = !process_has_threads();
}

/*
 * The gate keeps other threads out of jemalloc during a fork, except to ask a chunk's size.  One
 * that was doing so has left its shard locked, and the shard's state perhaps half written.
 */
static void reclaim_in_child(struct jemalloc_shard *shard)
{
    if (pthread_mutex_trylock(&shard->lock) != 0) {
        shard->state = NULL;
        shard->was_abandoned = true;
    }
    shard->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* A signal handler may fork while its own thread has a shard, or is getting one. */
void jemalloc_shards_after_fork(void)
{
    if (forks_alone)
        return;
    for (unsigned i = 0; i < SHARD_COUNT; i++)
        if (holds == 0 || i != last_shard)
            reclaim_in_child(&shards[i]);
    if (holds == 0)
        forget_other_threads();
}
