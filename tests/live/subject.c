/* Takes the steps that its arguments name, for live.py.  Any failure is status 1. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../syscall_words.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define THREADS 4
#define SLOTS 48000
#define NO_SECCOMP 77

static struct slot {
    char *chunk;
    size_t size;
} slots[SLOTS];

static char **next_step;
static uint64_t round_number;
static volatile sig_atomic_t signals_at_calls, is_signals_child, signal_forks;
static bool handlers_allocate;

static void require(bool condition, const char *what)
{
    if (!condition) {
        dprintf(STDERR_FILENO, "subject: %s\n", what);
        _exit(1);
    }
}

/* The shim's system calls come here, so that a signal can arrive at just those moments. */
__attribute__((visibility("default"))) long syscall(long number, ...)
{
    static long (*_Atomic next)(long, ...);
    long words[SYSCALL_WORDS];
    READ_SYSCALL_WORDS(words, number);
    if (!next)
        next = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long result = next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (signals_at_calls &&
        (number == SYS_mprotect || number == SYS_clock_gettime || number == SYS_openat))
        raise(SIGUSR1);
    return result;
}

static void wait_for(pid_t child)
{
    int status;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child failed");
}

/* Mostly small, some medium, and a few large. */
static size_t size_for(size_t index)
{
    uint64_t bits = (index + round_number * SLOTS + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xBF58476D1CE4E5B9) >> 32;
    return 1 + bits % (index % 4000 == 0 ? 600000 : index % 5 == 0 ? 6000 : 500);
}

static void keep(size_t index, char *chunk, size_t size)
{
    require(chunk, "out of memory");
    require(errno == EDOM, "errno was changed");
    chunk[0] = (char)index;
    slots[index] = (struct slot){chunk, size};
}

static __attribute__((noinline)) void held_fresh(size_t index)
{
    size_t size = size_for(index);
    if (slots[index].chunk)
        return;
    if (index % 7 == 0)
        keep(index, calloc(1, size), size);
    else
        keep(index, index % 11 == 0 ? memalign(64, size) : malloc(size), size);
}

static __attribute__((noinline)) void held_resized(size_t index)
{
    size_t size = size_for(index);
    keep(index, realloc(slots[index].chunk, size), size);
}

static void drop(size_t index)
{
    require(!slots[index].chunk || slots[index].chunk[0] == (char)index, "a chunk was changed");
    free(slots[index].chunk);
    require(errno == EDOM, "errno was changed");
    slots[index] = (struct slot){0};
}

static void churn_slot(size_t index)
{
    size_t choice = (index / 3 + round_number) % 4;
    if (choice == 0)
        held_resized(index);
    else if (choice == 1)
        drop(index);
    else
        held_fresh(index);
}

static void each_slot(void (*act)(size_t), size_t first, size_t count)
{
    errno = EDOM;
    for (size_t index = first; index < first + count; index++)
        act(index);
}

static void *churn_share(void *share)
{
    each_slot(churn_slot, (uintptr_t)share * (SLOTS / THREADS), SLOTS / THREADS);
    return NULL;
}

/* Each round's threads take over the chunks of others, the first round those of the main thread. */
static void churn(void)
{
    for (int round = 0; round < 5; round++) {
        pthread_t threads[THREADS];
        round_number++;
        for (uintptr_t i = 0; i < THREADS; i++)
            require(pthread_create(&threads[i], NULL, churn_share,
                                   (void *)((i + round_number) % THREADS)) == 0,
                    "no thread");
        for (size_t i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

static void fill(void)
{
    each_slot(held_fresh, 0, SLOTS);
}

static void empty(void)
{
    each_slot(drop, 0, SLOTS);
}

static void touch(void)
{
    for (size_t i = 0; i < SLOTS; i++)
        if (slots[i].chunk)
            memset(slots[i].chunk, (char)i, slots[i].size);
}

/* Empties some pages of every block, but fewer than half. */
static void drop_if_on_stripe(size_t index)
{
    const uintptr_t stripe = 8192;
    if ((uintptr_t)slots[index].chunk / stripe % 5 < 2)
        drop(index);
}

static void thin(void)
{
    each_slot(drop_if_on_stripe, 0, SLOTS);
}

static void print_held(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < SLOTS; i++)
        bytes += slots[i].size;
    dprintf(STDOUT_FILENO, "%zu\n", bytes);
}

/* Prints its ID, and waits for a byte. */
static void pause_for_test(void)
{
    char line[16];
    int length = snprintf(line, sizeof line, "%d\n", getpid());
    require(write(STDOUT_FILENO, line, (size_t)length) == length, "cannot write");
    require(read(STDIN_FILENO, line, 1) == 1, "the test has gone");
}

/* The child takes the steps up to "parent", and the parent waits and takes those after it. */
static void fork_steps(void)
{
    pid_t child = fork();
    if (child == 0)
        return;
    wait_for(child);
    while (strcmp(*next_step++, "parent") != 0)
        continue;
}

static void end_by_exit(void)
{
    exit(0);
}

static void end_by_posix_exit(void)
{
    _exit(0);
}

static void end_by_c_exit(void)
{
    _Exit(0);
}

static void take_steps(void);

/* A join would return a moment before the kernel has taken its memory and files from it. */
static bool main_thread_is_zombie(void)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", getpid());
    int descriptor = open(text, O_RDONLY);
    require(descriptor >= 0, "cannot open the main thread's status");
    ssize_t length = read(descriptor, text, sizeof text);
    close(descriptor);
    return length > 0 && memmem(text, (size_t)length, ") Z ", 4);
}

static void *succeed_main(void *unused)
{
    while (!main_thread_is_zombie())
        sched_yield();
    take_steps();
    return unused;
}

/* Another thread takes the remaining steps. */
static void outlive_main(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, succeed_main, NULL) == 0, "no thread");
    pthread_exit(NULL);
}

static void vfork_and_exit(void)
{
    pid_t child = vfork(); /* NOLINT(*insecureAPI.vfork) */
    if (child == 0)
        _exit(0);
    wait_for(child);
}

/* The new program takes the remaining steps. */
static void exec_self(void)
{
    execv("/proc/self/exe", next_step - 1);
    require(false, "cannot exec");
}

static void fork_in_handler(int number)
{
    (void)number;
    int saved = errno;
    signals_at_calls = false;
    pid_t child = fork();
    is_signals_child = child == 0;
    if (child != 0)
        wait_for(child);
    signals_at_calls = child != 0 && ++signal_forks < 16;
    errno = saved;
}

/* Each child returns into the malloc that was interrupted. */
static void fill_with_forks(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler}, NULL);
    signals_at_calls = true;
    errno = EDOM;
    for (size_t i = 0; i < SLOTS; i++) {
        held_fresh(i);
        if (is_signals_child)
            _exit(0);
    }
    signals_at_calls = false;
    require(signal_forks > 0, "no signal came");
}

static void exit_in_handler(int number)
{
    (void)number;
    _exit(0);
}

/* As a worker may be told to stop before fork() has returned in it. */
static void fork_and_stop_child(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = exit_in_handler}, NULL);
    signals_at_calls = true;
    pid_t child = fork();
    signals_at_calls = false;
    require(child != 0, "no signal came");
    wait_for(child);
}

static void fill_in_fork_handler(void)
{
    if (handlers_allocate)
        fill();
}

/* glibc's old entry point does not pass through the shim, so this one runs inside the shim's. */
static void register_inner_handler(void)
{
#ifdef __x86_64__
    const char *version = "GLIBC_2.2.5";
#else
    const char *version = "GLIBC_2.17";
#endif
    int (*old_atfork)(void (*)(void), void (*)(void), void (*)(void)) =
        (__typeof__(old_atfork))dlvsym(RTLD_NEXT, "pthread_atfork", version);
    (old_atfork ? old_atfork : pthread_atfork)(fill_in_fork_handler, NULL, NULL);
    free(malloc(1)); /* So the shim starts before any constructor. */
}

__attribute__((section(".preinit_array"),
               used)) static void (*early)(void) = register_inner_handler;

static void arm_fork_handler(void)
{
    handlers_allocate = true;
}

static void perturb(void)
{
    mallopt(M_PERTURB, 0x5A);
}

static void trim(void)
{
    malloc_trim(0);
}

static void drop_root(void)
{
    const uid_t nobody = 65534;
    require(setuid(nobody) == 0, "cannot drop root");
}

#define ANSWER(name, action)                                                                       \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, action)
#define ALLOW(name) ANSWER(name, SECCOMP_RET_ALLOW)

/* The filter that the manual gives, with this answer to the two calls that remove a live file. */
static void confine(uint32_t for_removal)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(clock_gettime),
        ALLOW(exit_group),
        ANSWER(getpid, for_removal),
        ANSWER(unlinkat, for_removal),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        _exit(NO_SECCOMP);
}

static void confine_and_allow(void)
{
    confine(SECCOMP_RET_ALLOW);
}

static void confine_and_refuse(void)
{
    confine(SECCOMP_RET_ERRNO | EPERM);
}

static void forbid_files(void)
{
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0, "cannot set the limit");
}

static void forbid_mappings(void)
{
    require(setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) == 0, "cannot set the limit");
}

static void exhaust(void)
{
    void *list = NULL;
    for (void **chunk; (chunk = malloc(1000)); list = chunk)
        *chunk = list;
    require(errno == ENOMEM, "errno is not ENOMEM");
    while (list) {
        void *next = *(void **)list;
        free(list);
        list = next;
    }
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {
    {"fill", fill},
    {"churn", churn},
    {"empty", empty},
    {"touch", touch},
    {"thin", thin},
    {"exhaust", exhaust},
    {"held", print_held},
    {"pause", pause_for_test},
    {"fork", fork_steps},
    {"parent", end_by_exit},
    {"vfork", vfork_and_exit},
    {"exec", exec_self},
    {"exit", end_by_exit},
    {"_exit", end_by_posix_exit},
    {"_Exit", end_by_c_exit},
    {"outlive-main", outlive_main},
    {"fill-with-forks", fill_with_forks},
    {"fork-and-stop-child", fork_and_stop_child},
    {"arm-fork-handler", arm_fork_handler},
    {"perturb", perturb},
    {"trim", trim},
    {"drop-root", drop_root},
    {"confine-and-allow", confine_and_allow},
    {"confine-and-refuse", confine_and_refuse},
    {"forbid-files", forbid_files},
    {"forbid-mappings", forbid_mappings},
};

static void take_steps(void)
{
    while (*next_step) {
        const char *name = *next_step++;
        size_t i = 0;
        while (strcmp(steps[i].name, name) != 0)
            require(++i < COUNT_OF(steps), "no such step");
        steps[i].take();
    }
}

int main(int count, char **arguments)
{
    (void)count;
    next_step = arguments + 1;
    take_steps();
    return 0;
}
