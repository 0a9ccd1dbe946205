/*
 * No thread waits for another's system call.  This program replaces syscall(), and before each call
 * that the main thread makes from malloc, it has another thread use every part of the heap.  That
 * thread would never finish if the call were being made under a lock that it needs.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>

#include "../libc_to_syscall.h"
#include "../syscall_words.h"
#include "support.h"

#define PATIENCE_SECONDS 30

static const size_t sizes[] = {48, 700, 5000, 100 * KIB, 300 * KIB, 1100 * KIB};

static _Thread_local bool is_stalled;
static sem_t turn, done;
static long stalls;

/* A burst that the learner samples.  The other thread frees some survivors at each of its turns. */
#define SURVEYED_CHUNKS 200000
#define SURVIVES_ONE_IN 4
#define SURVIVORS_PER_TURN 1000

static char *surveyed[SURVEYED_CHUNKS];
static size_t survivors;

__attribute__((used, section(".preinit_array"))) static void (*early)(void) = send_libc_to_syscall;

MCXT_EXPORT long syscall(long number, ...)
{
    if (is_stalled && number != SYS_futex) {
        stalls++;
        sem_post(&turn);
        sem_wait(&done);
    }
    long words[SYSCALL_WORDS];
    READ_SYSCALL_WORDS(words, number);
    __typeof__(syscall) *next = exports_find(exports_libc(), "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* mallinfo2() takes the lock of every shard, and of the page heap. */
static void *use_the_heap(void *unused)
{
    while (sem_wait(&turn) == 0) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            free(malloc(sizes[i]));
        for (size_t i = 0; i < SURVIVORS_PER_TURN && survivors > 0; i++)
            free(surveyed[--survivors * SURVIVES_ONE_IN]);
        REQUIRE(mallinfo2().arena > 0, "the heap is empty");
        sem_post(&done);
    }
    return unused;
}

static void burst(size_t size)
{
    static char *blocks[20000];
    size_t count = min_size(COUNT_OF(blocks), 40 * MIB / size);
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(malloc(size), 1, size);
    blocks[0] = realloc(realloc(blocks[0], 20 * size), 3 * size);
    for (size_t i = 0; i < count; i++)
        if (i % 200 != 199)
            free(blocks[i]);
    malloc_trim(0);
    for (size_t i = 199; i < count; i += 200)
        free(blocks[i]);
}

/* The free of a sample needs the survey, which the main thread is judging during this lull. */
static void burst_with_lull(void)
{
    for (size_t i = 0; i < SURVEYED_CHUNKS; i++)
        surveyed[i] = memset(malloc(64), 1, 64);
    for (size_t i = 0; i < SURVEYED_CHUNKS; i++)
        if (i % SURVIVES_ONE_IN != 0)
            free(surveyed[i]);
    survivors = SURVEYED_CHUNKS / SURVIVES_ONE_IN;
    for (int step = 0; step < 16; step++) {
        usleep(25000);
        for (int call = 0; call < 100; call++)
            free(malloc(16));
    }
}

int main(void)
{
    pthread_t other;
    alarm(PATIENCE_SECONDS);
    REQUIRE(pthread_create(&other, NULL, use_the_heap, NULL) == 0, "cannot start a thread");
    is_stalled = true;
    burst_with_lull();
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        burst(sizes[i]);
    is_stalled = false;
    REQUIRE(stalls > 100, "only %ld of the shim's calls came this way", stalls);
    printf("another thread used the heap during each of %ld system calls\n", stalls);
    return 0;
}
