/*
 * The common path of malloc and free takes no lock, makes no atomic read-modify-write and no
 * system call.  These cases set the processor's trap flag and look at every instruction.
 */
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "../dropin/cases.h"

#ifdef __x86_64__

#define TRAP_FLAG 0x100

static volatile bool is_stepping;
static volatile unsigned steps, costly_steps;

/* Stepping is so slow that the heap's timed work would be due at every call.  So time stands still.
 */
VISIBLE int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Thread_local struct timespec last;
    int result = is_stepping ? 0 : (int)syscall(SYS_clock_gettime, clock, &last);
    *time = last;
    return result;
}

static bool is_costly(const unsigned char *code)
{
    static const unsigned char other_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64,
                                                   0x65, 0x66, 0x67, 0xf2, 0xf3};
    while (memchr(other_prefixes, *code, sizeof other_prefixes) || (*code & 0xf0) == 0x40)
        code++;
    bool is_locked = code[0] == 0xf0;
    bool exchanges_with_memory = (code[0] == 0x86 || code[0] == 0x87) && code[1] < 0xc0;
    bool is_system_call = code[0] == 0x0f && code[1] == 0x05;
    bool is_fence = code[0] == 0x0f && code[1] == 0xae && code[2] == 0xf0;
    return is_locked || exchanges_with_memory || is_system_call || is_fence;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)number, (void)info;
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
    steps++;
    costly_steps += is_costly((const unsigned char *)registers[REG_RIP]);
}

/* How many of `calls` calls of `body` executed a costly instruction. */
static unsigned costly_calls(void (*body)(unsigned), unsigned calls)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    unsigned costly = 0;
    steps = 0;
    is_stepping = true;
    __asm__ volatile("int3" ::: "memory");
    for (unsigned i = 0; i < calls; i++) {
        costly_steps = 0;
        body(i);
        costly += costly_steps > 0;
    }
    is_stepping = false;
    if (steps < calls)
        skip("needs single-stepping");
    return costly;
}

static void do_one_of_each(unsigned which)
{
    static atomic_long counter;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (which == 0)
        atomic_fetch_add(&counter, 2);
    else if (which == 1)
        atomic_exchange(&counter, 1);
    else if (which == 2)
        getppid();
    else if (which == 3)
        pthread_mutex_lock(&mutex);
}

static void *sleep_for_ever(void *unused)
{
    churn(1, 100);
    pause();
    return unused;
}

CASE(costly_instructions_are_seen, GLIBC)
{
    spawn(sleep_for_ever, NULL);
    require(costly_calls(do_one_of_each, 10) == 4);
}

/* Few, because a trap takes tens of microseconds in a virtual machine. */
#define CALLS 32

static size_t size;
static void *kept[4 * MIB / 64];

static void allocate_and_free(unsigned i)
{
    (void)i;
    free(malloc(size));
}

static void allocate_and_keep(unsigned i)
{
    kept[i] = malloc(size);
}

static void free_a_kept_block(unsigned i)
{
    free(kept[i]);
}

/* A block runs out or changes its list now and then, and that is the slow path's work. */
static void expect_mostly_cheap(void (*body)(unsigned), const char *what)
{
    unsigned costly = costly_calls(body, CALLS);
    expect(costly <= CALLS / 8, "%s of %zu bytes: %u of %d calls", what, size, costly, CALLS);
}

static void *step_through_common_paths(void *unused)
{
    static const size_t sizes[] = {24, 1500};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size = sizes[i];
        for (unsigned call = 0; call < 1000; call++)
            allocate_and_free(call);
        expect_mostly_cheap(allocate_and_free, "malloc and free");
    }

    /* A growing heap, in which each call is routed by its site. */
    size = 64;
    for (unsigned call = 0; call < COUNT(kept); call++)
        allocate_and_keep(call);
    expect_mostly_cheap(allocate_and_keep, "malloc");
    for (unsigned call = CALLS; call < 1000; call++)
        free_a_kept_block(call);
    expect_mostly_cheap(free_a_kept_block, "free");
    return unused;
}

CASE(with_one_thread, AUTO)
{
    step_through_common_paths(NULL);
}

static void do_nothing(unsigned i)
{
    (void)i;
}

/* Of the cheapest of several calls, since one may read the clock or refill a bin. */
static unsigned instructions_in(void (*body)(unsigned))
{
    unsigned least = UINT_MAX;
    for (int attempt = 0; attempt < 4; attempt++) {
        costly_calls(body, 1);
        least = steps < least ? steps : least;
    }
    return least;
}

/* The bound leaves room for the calls themselves, and for other compilers than the benchmarks'. */
CASE(hits_take_few_instructions, AUTO)
{
#ifndef __OPTIMIZE__
    skip("needs an optimised build");
#endif
    unsigned overhead = instructions_in(do_nothing);
    size = 64;
    for (unsigned call = 0; call < 1000; call++)
        allocate_and_free(call);
    unsigned count = instructions_in(allocate_and_free) - overhead;
    expect(count <= 75, "%u instructions for a malloc and a free", count);
}

CASE(in_the_main_thread_of_several, AUTO)
{
    spawn(sleep_for_ever, NULL);
    step_through_common_paths(NULL);
}

CASE(in_a_second_thread, CONTEXTS)
{
    join(spawn(step_through_common_paths, NULL));
}

#else

CASE(single_stepping, AUTO)
{
    skip("needs x86-64");
}

#endif
