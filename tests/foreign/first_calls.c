/*
 * glibc's malloc sets itself up without a lock, which is safe while pthread_create() calls it.
 * Under the shim its first two calls can come at once.  Both threads then take the main arena for
 * their own, and the second to exit aborts.  Each race here takes another way into glibc.  They
 * need two processors to show anything.
 */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"
#include "support.h"

#define CHILDREN 300
#define THREADS 2
#define SPINS_FOR_A_YIELD 100000
#define RARE_SIZE 555 /* under-shim.sh has a rule for it */

static void (*call)(void);
static atomic_int arrived;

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
            EXPECT(pthread_create(&threads[i], NULL, call_together, NULL) == 0);
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
        _exit(0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void race_to(void function(void))
{
    call = function;
    for (int i = 0; i < CHILDREN; i++)
        EXPECT(child_survives());
}

/* The shim passes no tuning or query on until it has met the system allocator. */
static void meet_jemalloc(void)
{
    free(mallocx(1, 0));
}

static void call_malloc(void)
{
    free(malloc(RARE_SIZE));
}

void threads_race_to_malloc(void)
{
    race_to(call_malloc);
}

static __typeof__(realloc) *libc_realloc;

static void call_realloc(void)
{
    free(libc_realloc(NULL, 1));
}

void threads_race_to_realloc_on_handle(void)
{
    libc_realloc = in_libc("realloc");
    race_to(call_realloc);
}

static __typeof__(malloc_trim) *trim = malloc_trim;

static void call_trim(void)
{
    trim(0);
}

void threads_race_to_trim(void)
{
    meet_jemalloc();
    race_to(call_trim);
}

void threads_race_to_trim_on_handle(void)
{
    trim = in_libc("malloc_trim");
    race_to(call_trim);
}

static void call_mallopt(void)
{
    mallopt(M_ARENA_MAX, 2);
}

void threads_race_to_mallopt(void)
{
    meet_jemalloc();
    race_to(call_mallopt);
}

static void call_mallinfo(void)
{
    mallinfo2();
}

void threads_race_to_mallinfo(void)
{
    meet_jemalloc();
    race_to(call_mallinfo);
}

/* The cure for the races must not cost a confined program a system call. */
static void forbid_waking_glibc(void)
{
    struct sock_filter rules[] = {
        FILTER_LOAD(nr),
        FILTER_SKIP_UNLESS(SYS_getrandom, 1),
        FILTER_RETURN(SECCOMP_RET_TRAP),
        FILTER_RETURN(SECCOMP_RET_ALLOW),
    };
    EXPECT(install_filter(rules, COUNT_OF(rules)));
}

void allocating_leaves_glibc_asleep(void)
{
    forbid_waking_glibc();
    call_malloc();
}

void tuning_leaves_glibc_asleep(void)
{
    forbid_waking_glibc();
    call_malloc();
    call_trim();
    call_mallopt();
    call_mallinfo();
    in_libc("free");
    meet_jemalloc();
}

void extended_calls_leave_glibc_asleep(void)
{
    void *block = mallocx(1, 0);
    forbid_waking_glibc();
    block = rallocx(block, 100, 0);
    EXPECT(sallocx(block, 0) >= 100 && xallocx(block, 100, 0, 0) >= 100);
    dallocx(block, 0);
}

/* Calls on a library's handle are no use of the system allocator. */
void stand_ins_leave_glibc_asleep(void)
{
    void *jemalloc = dlopen(JEMALLOC_SO, RTLD_NOW | RTLD_NOLOAD);
    __typeof__(realloc) *its_realloc = symbol(jemalloc, "realloc");
    __typeof__(free) *its_free = symbol(jemalloc, "free");
    its_free(its_realloc(NULL, 1));
    forbid_waking_glibc();
    call_trim();
}

/* Only the free() tells the shim that glibc's heap is in use. */
void tuning_reaches_a_glibc_in_use(void)
{
    __typeof__(malloc) *libc_malloc = in_libc("malloc");
    free(libc_malloc(1));
    EXPECT(mallopt(M_MMAP_MAX, 0) == 1);
    void *block = libc_malloc(8 * MIB);
    EXPECT(block && block < sbrk(0));
    EXPECT(mallinfo2().arena >= 8 * MIB);
    free(block);
}

void each_mallopt_is_passed_on_once(void)
{
    const unsigned long *count = symbol(RTLD_DEFAULT, "traced_mallopts");
    mallopt(M_MMAP_MAX, 0);
    meet_jemalloc();
    call_mallopt();
    trim = in_libc("malloc_trim");
    call_trim();
    EXPECT(*count == 2);
}
