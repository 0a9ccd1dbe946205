#include "foreign/jemalloc_seat.h"

#include <errno.h>
#include <string.h>

#include "base/glibc.h"
#include "base/os.h"
#include "foreign/jemalloc_private.h"

/* Seats are used only as threads collide, and each that is used has a cache to fill. */
#define SEAT_COUNT 16
/* link-jemalloc leaves a larger state where it is. */
#define STATE_BYTES 8192

static struct seat seats[SEAT_COUNT]; /* in glibc, a mutex of zeroes is an unlocked one */

static THREAD_LOCAL unsigned last_seat;
static THREAD_LOCAL unsigned holds; /* on seats[last_seat] */
static THREAD_LOCAL bool forks_alone;

int stand_in_pthread_key_create(pthread_key_t *key, void (*destructor)(void *));
int stand_in_pthread_setspecific(pthread_key_t key, const void *value);
int stand_in_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

#ifdef MCXT_JEMALLOC_SEATED

/* jemalloc's code adds this to the thread pointer to find its state. */
__attribute__((used)) THREAD_LOCAL uintptr_t seat_state_offset;

/* Seats are for x86-64 only, where gcc has no __builtin_thread_pointer() before version 11. */
static uintptr_t thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static bool furnish(struct seat *seat)
{
    static _Alignas(64) char first_state[STATE_BYTES];
    if (unlikely(!seat->state)) {
        seat->state = seat == seats && !seat->was_abandoned ? first_state : os_map(STATE_BYTES);
        if (!seat->state)
            return false;
        memcpy(seat->state, private_state_image, private_state_size);
    }
    seat_state_offset = (uintptr_t)seat->state - thread_pointer();
    return true;
}

/* Seats outlive threads and survive fork(), so jemalloc need hear of neither. */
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

static bool furnish(struct seat *seat)
{
    seat->state = (char *)seat; /* it only marks the seat as used */
    return true;
}

static void destroy_from_seat(void *state)
{
    struct seat *seat = seat_take();
    thread_destructor(state);
    seat_leave(seat);
}

int stand_in_pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    thread_destructor = destructor;
    errno = pthread_key_create(key, destroy_from_seat); /* for whoever is starting jemalloc */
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

static MCXT_SLOW unsigned lock_another_seat(void)
{
    for (unsigned i = 0; i < SEAT_COUNT; i++)
        if (pthread_mutex_trylock(&seats[i].lock) == 0)
            return i;
    pthread_mutex_lock(&seats[last_seat].lock);
    return last_seat;
}

static MCXT_COLD void move_to_first_seat(void)
{
    pthread_mutex_unlock(&seats[last_seat].lock);
    pthread_mutex_lock(&seats[0].lock);
    last_seat = 0;
    furnish(&seats[0]);
}

static void lock_a_seat(void)
{
    /* Until there are threads, glibc's lock needs no atomic instruction, but its trylock does. */
    if (!process_has_threads())
        pthread_mutex_lock(&seats[last_seat].lock);
    else if (pthread_mutex_trylock(&seats[last_seat].lock) != 0)
        last_seat = lock_another_seat();
}

struct seat *seat_take(void)
{
    if (likely(holds == 0))
        lock_a_seat();
    holds++;
    if (unlikely(!furnish(&seats[last_seat])))
        move_to_first_seat();
    return &seats[last_seat];
}

void seat_leave(struct seat *seat)
{
    if (--holds == 0)
        pthread_mutex_unlock(&seat->lock);
}

void seat_visit_all(void (*visit)(struct seat *))
{
    /* Waiting for one seat while holding another could deadlock. */
    if (holds > 0) {
        struct seat *own = seat_take();
        visit(own);
        seat_leave(own);
        return;
    }

    unsigned usual_seat = last_seat;
    for (last_seat = 0; last_seat < SEAT_COUNT; last_seat++) {
        struct seat *seat = &seats[last_seat];
        pthread_mutex_lock(&seat->lock);
        holds++;
        if (seat->state && furnish(seat))
            visit(seat);
        seat_leave(seat);
    }
    last_seat = usual_seat;
}

size_t seat_total_live_bytes(void)
{
    size_t total = 0;
    for (unsigned i = 0; i < SEAT_COUNT; i++)
        total += atomic_load_explicit(&seats[i].live_bytes, memory_order_relaxed);
    /* A chunk may come and go between two of the reads, and be seen only going. */
    return total > PTRDIFF_MAX ? 0 : total;
}

void seat_before_fork(void)
{
    forks_alone = !process_has_threads();
}

/*
 * The gate keeps other threads out of jemalloc during a fork, except to ask a chunk's size.  One
 * that was doing so has left its seat locked, and the seat's state perhaps half written.
 */
static void reclaim_in_child(struct seat *seat)
{
    if (pthread_mutex_trylock(&seat->lock) != 0) {
        seat->state = NULL;
        seat->was_abandoned = true;
    }
    seat->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* A signal handler may fork while its own thread is seated, or without threads even half seated. */
void seat_after_fork(void)
{
    if (forks_alone)
        return;
    for (unsigned i = 0; i < SEAT_COUNT; i++)
        if (holds == 0 || i != last_seat)
            reclaim_in_child(&seats[i]);
    if (holds == 0)
        forget_other_threads();
}
