/*
 * Fails each of the shim's mmap, mremap, munmap and madvise calls in turn: once, and then
 * from that call on.  They come to syscall(), which this program replaces.
 * Each trial is a new process, so that the calls at start-up get their turn too.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "../libc_to_syscall.h"
#include "../syscall_words.h"
#include "support.h"

/* "CALL FIRST LAST": the system call's number, and which of its uses fail. */
#define PLAN_VARIABLE "FAULT_PLAN"
#define EXIT_NOT_REACHED 3
#define FOR_EVER 1000000
#define MOST_USES 2000
#define PATIENCE_SECONDS 10

static long failing_call = -1, first_failure, last_failure, uses;

/* This runs before libc has set `environ`. */
static void read_plan(int count, char **arguments, char **environment)
{
    (void)count, (void)arguments;
    environ = environment;
    send_libc_to_syscall();
    char *plan = getenv(PLAN_VARIABLE);
    if (plan) {
        failing_call = strtol(plan, &plan, 10);
        first_failure = strtol(plan, &plan, 10);
        last_failure = strtol(plan, &plan, 10);
    }
}

__attribute__((used, section(".preinit_array"))) static __typeof__(read_plan) *early = read_plan;

MCXT_EXPORT long syscall(long number, ...)
{
    static long (*next)(long, ...);
    if (!next)
        next = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    if (number == failing_call && ++uses >= first_failure && uses <= last_failure) {
        errno = ENOMEM;
        return -1;
    }
    long words[SYSCALL_WORDS];
    READ_SYSCALL_WORDS(words, number);
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static struct slot {
    void *memory;
    size_t size;
} slots[1200];

static unsigned char byte_of(const struct slot *slot)
{
    return (unsigned char)(1 + (slot - slots) % 255);
}

static void verify(const struct slot *slot)
{
    REQUIRE(!slot->memory || is_filled_with(slot->memory, slot->size, byte_of(slot)),
            "%zu bytes have changed", slot->size);
}

/* A refusal is right only while memory cannot be mapped. */
static void store(struct slot *slot, void *memory, size_t size)
{
    if (memory) {
        *slot = (struct slot){memset(memory, byte_of(slot), size), size};
        return;
    }
    REQUIRE(errno == ENOMEM, "NULL came with errno %d", errno);
    REQUIRE(failing_call == SYS_mmap && uses >= first_failure && last_failure > 0,
            "%zu bytes were refused for no reason", size);
}

static void allocate(struct slot *slot, size_t size, size_t alignment)
{
    errno = 0;
    void *memory = alignment ? memalign(alignment, size) : calloc(1, size);
    REQUIRE(!memory || alignment || is_filled_with(memory, size, 0), "calloc gave no zeros");
    store(slot, memory, size);
}

static void resize(struct slot *slot, size_t size)
{
    errno = 0;
    void *memory = realloc(slot->memory, size);
    REQUIRE(memory || size > slot->size, "a realloc that shrinks failed");
    if (memory)
        *slot = (struct slot){memory, min_size(size, slot->size)};
    verify(slot);
    store(slot, memory, size);
}

static void release(struct slot *slot)
{
    verify(slot);
    errno = EDOM;
    free(slot->memory);
    REQUIRE(errno == EDOM, "free changed errno to %d", errno);
    *slot = (struct slot){0};
}

static void *fill_slots(void *unused)
{
    static const size_t sizes[] = {48, 700, 700, 700, 5000};
    for (size_t i = 1; i < COUNT_OF(slots); i++)
        if (!slots[i].memory)
            allocate(&slots[i], sizes[i % COUNT_OF(sizes)], i % 400 == 3 ? 64 << i / 100 : 0);
    return unused;
}

/* Regions, purges, a second heap, and a large chunk that grows, shrinks and is cached. */
static void exercise(void)
{
    static const size_t steps[] = {200 * KIB, 300 * KIB, 1100 * KIB, 1500 * KIB, 600 * KIB, 90};
    pthread_t thread;
    fill_slots(NULL);
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        if (i % 300 != 1 && i % 300 != 4)
            release(&slots[i]);
    malloc_trim(0);
    if (pthread_create(&thread, NULL, fill_slots, NULL) == 0)
        pthread_join(thread, NULL);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        resize(&slots[0], steps[i]);
    for (size_t size = MIB; size <= MIB + 64 * KIB; size += 64 * KIB) {
        release(&slots[0]);
        allocate(&slots[0], size, 0);
    }
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        release(&slots[i]);
    malloc_trim(0);
}

static int run_trial(void)
{
    alarm(PATIENCE_SECONDS);
    exercise();
    if (uses < first_failure)
        return EXIT_NOT_REACHED;
    last_failure = 0;
    fill_slots(NULL);
    resize(&slots[1], MIB);
    return 0;
}

static bool try_plan(char **argv, long call, long first, long last)
{
    char plan[64];
    snprintf(plan, sizeof plan, "%ld %ld %ld", call, first, last);
    pid_t child = fork();
    if (child == 0) {
        setenv(PLAN_VARIABLE, plan, 1);
        execv("/proc/self/exe", argv);
        _exit(1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    REQUIRE(WIFEXITED(status) && (status == 0 || WEXITSTATUS(status) == EXIT_NOT_REACHED),
            "wait status %#x with " PLAN_VARIABLE "='%s'", status, plan);
    return status == 0;
}

static long fail_in_turn(char **argv, long call, const char *name)
{
    long use = 1;
    while (try_plan(argv, call, use, use) && try_plan(argv, call, use, FOR_EVER))
        REQUIRE(++use < MOST_USES, "the plan does not reach the shim's %s", name);
    printf("%s: failed each of %ld calls\n", name, use - 1);
    return use - 1;
}

int main(int argc, char **argv)
{
    (void)argc;
    if (getenv(PLAN_VARIABLE))
        return run_trial();
    REQUIRE(fail_in_turn(argv, SYS_mmap, "mmap") > 0, "the shim's calls do not come this way");
    fail_in_turn(argv, SYS_mremap, "mremap");
    fail_in_turn(argv, SYS_munmap, "munmap");
    REQUIRE(fail_in_turn(argv, SYS_madvise, "madvise") > 0, "libc's calls do not come this way");
    return 0;
}
