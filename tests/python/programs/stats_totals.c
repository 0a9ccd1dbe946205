/*
 * Leaves memory in the places that are nobody's survivors, and moves pages to and fro.  Each line
 * of stdin names a step, which is answered with a line.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define THREADS 8
#define SITE static __attribute__((noinline))

static void *volatile escaped;
static void *chunks[64 * KIB];

static inline __attribute__((always_inline)) void fill(void **table, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        table[i] = malloc(size);
        if (table[i] == NULL)
            abort();
        escaped = memset(table[i], 1, size);
    }
}

static void empty(void **table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(table[i]);
}

/* Goes to sleep with nothing live, and with all that it was reusing in its cache. */
SITE void *reuse_and_sleep(void *barrier)
{
    void *own[8];
    for (int round = 0; round < 200; round++) {
        fill(own, 8, 24 * KIB);
        empty(own, 8);
    }
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void start_sleepers(void)
{
    static pthread_barrier_t barrier;
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&thread, NULL, reuse_and_sleep, &barrier) != 0)
            abort();
    pthread_barrier_wait(&barrier);
}

/* Takes 32 MiB, writes it and frees it. */
SITE void cycle(void)
{
    fill(chunks, 32 * KIB, 512);
    fill(chunks + 32 * KIB, 8, 2 * MIB);
    empty(chunks, 32 * KIB + 8);
}

/* 32 MiB, of which one chunk in every 32 pages is kept: no block empties, but most pages do. */
SITE void leave_empty_pages(void)
{
    fill(chunks, 16 * KIB, 2 * KIB);
    for (size_t i = 0; i < 16 * KIB; i += 64)
        empty(chunks + i + 1, 63);
}

/* 96 MiB in large chunks and 16 in medium ones, all read.  One page in eight is written too. */
SITE void read_zeros(void)
{
    for (size_t i = 0; i < 3 + 256; i++) {
        size_t size = i < 3 ? 32 * MIB : 64 * KIB;
        volatile char *zeros = escaped = calloc(1, size);
        if (zeros == NULL)
            abort();
        for (size_t page = 0; page < size / (4 * KIB); page++)
            if (zeros[page * 4 * KIB] == 0 && page % 8 == 0)
                zeros[page * 4 * KIB] = 1;
    }
}

/* Takes a filter that allows everything, if the kernel has seccomp. */
static void confine(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {
    {"sleepers\n", start_sleepers}, {"cycle\n", cycle},     {"sparse\n", leave_empty_pages},
    {"zeros\n", read_zeros},        {"confine\n", confine},
};

int main(void)
{
    char line[32];
    while (fgets(line, sizeof line, stdin) != NULL) {
        for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
            if (strcmp(line, steps[i].name) == 0)
                steps[i].take();
        if (puts("done") == EOF || fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
