/*
 * glibc's malloc sets itself up without a lock, which is safe while pthread_create() calls it.
 * Under the shim its first two calls can come at once.  Both threads then take the main arena for
 * their own, and the second to exit aborts.  The argument names the way that leads to glibc.
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler.h"

#define CHILDREN 300
#define THREADS 2
#define SPINS_FOR_A_YIELD 100000
#define RARE_SIZE 555 /* under-shim.sh has a rule for it */

extern void *mallocx(size_t size, int flags) __attribute__((weak, visibility("default")));

static __typeof__(malloc_trim) *trim = malloc_trim;
static void (*call)(void);
static atomic_int arrived;

static void call_malloc(void)
{
    free(malloc(RARE_SIZE));
}

static void call_trim(void)
{
    trim(0);
}

static void call_mallopt(void)
{
    mallopt(M_ARENA_MAX, 2);
}

static void *call_together(void *unused)
{
    arrived++;
    for (unsigned spins = 1; arrived < THREADS; spins++)
        if (spins % SPINS_FOR_A_YIELD == 0)
            sched_yield();
    call();
    return unused;
}

/* In a child the set-up's first store faults, which gives the other thread time to join in. */
static bool child_survives(void)
{
    pid_t child = fork();
    if (child == 0) {
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; i++)
            if (pthread_create(&threads[i], NULL, call_together, NULL) != 0)
                _exit(1);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        _exit(0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void choose_call(const char *way)
{
    if (strcmp(way, "malloc") == 0) {
        call = call_malloc;
    } else if (strcmp(way, "trim_on_handle") == 0) {
        trim = (__typeof__(trim))dlsym(dlopen(LIBC_SO, RTLD_NOW), "malloc_trim");
        call = call_trim;
    } else if (strcmp(way, "trim") == 0 || strcmp(way, "mallopt") == 0) {
        free(mallocx(1, 0)); /* The shim passes these on only once it has met the allocator. */
        call = strcmp(way, "trim") == 0 ? call_trim : call_mallopt;
    }
}

int main(int argc, char **argv)
{
    if (argc == 2)
        choose_call(argv[1]);
    if (!call) {
        fputs("usage: first_calls malloc|trim_on_handle|trim|mallopt\n", stderr);
        return 2;
    }
    for (int i = 1; i <= CHILDREN; i++) {
        if (!child_survives()) {
            fprintf(stderr, "child %d failed\n", i);
            return 1;
        }
    }
    return 0;
}
