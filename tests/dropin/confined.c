/* Processes that are limited, sandboxed or particular about what else goes on in them. */
#include <glob.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "cases.h"

static void *blocks[64 * KIB];

/* A limit has to be there from the start, to meet what an allocator reserves at its first call. */
static void restart_with_limit(int resource, size_t bytes)
{
    need_real_kernel("limits on memory");
    struct rlimit limit;
    require(getrlimit(resource, &limit) == 0);
    if (limit.rlim_cur != bytes) {
        require(setrlimit(resource, &(struct rlimit){bytes, bytes}) == 0);
        restart();
    }
    /* gVisor accepts a limit on data, and applies it only to the program break. */
    if (mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        skip("needs a kernel that applies the limit to mappings");
}

static void use_half_twice(void)
{
    /* glibc 2.43 allocates a thread's cache at its first free, which would pin the heap's top. */
    free(filled(1000, 1));
    fill_all(blocks, COUNT(blocks), 1000);
    free_all(blocks, COUNT(blocks));
    require(malloc(64 * MIB));
    require(!malloc(64 * MIB) && errno == ENOMEM);
    churn(1, 500);
}

CASE(address_space_limit, ALWAYS)
{
    restart_with_limit(RLIMIT_AS, 128 * MIB);
    use_half_twice();
}

CASE(data_limit, ALWAYS)
{
    restart_with_limit(RLIMIT_DATA, 128 * MIB);
    use_half_twice();
}

/* Locking makes every writable mapping resident, reserves included. */
CASE(all_memory_locked, ALWAYS)
{
    need_real_kernel("an address space of its own");
    churn(1, 1000);
    require(proc_bytes("/proc/self/status", "VmData:") < 128 * MIB);
    void *probe = mmap(NULL, 256 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (probe == MAP_FAILED)
        skip("needs permission to lock 256 MiB");
    munmap(probe, 256 * MIB);
    require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    churn(2, 3000);
    for (size_t size = 16; size <= 4 * MIB; size *= 2)
        require(holds(calloc(1, size), size, 0));
    expect_peak_below(128 * MIB, ALWAYS);
}

/* If each hole became a mapping, a larger heap would reach vm.max_map_count. */
CASE(holes_are_not_mappings, ALWAYS)
{
    for (size_t i = 0; i < 8000; i++)
        require(blocks[i] = malloc(9 * KIB + i % 8 * 8 * KIB));
    for (size_t i = 0; i < 8000; i += 2)
        free(blocks[i]);
    int mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps);
    for (int c; (c = getc(maps)) != EOF;)
        mappings += c == '\n';
    fclose(maps);
    expect(mappings < 1000, "%d mappings for 4000 blocks", mappings);
}

/* Enough to make a site busy, and to reach every kind of block and the private jemalloc. */
static void use_every_path(void)
{
    churn(1, 3000);
    fill_all(blocks, 20000, 100);
    free_all(blocks, 20000);
    free(realloc(filled(4 * MIB, 1), 96 * MIB));
    free(memalign(64 * KIB, 100));
    malloc_trim(0);
}

CASE(no_descriptor_is_held_or_touched, ALWAYS)
{
    use_every_path();
    for (int fd = 3; fd < 1024; fd++)
        expect(fcntl(fd, F_GETFD) < 0, "descriptor %d is open behind the program's back", fd);
    int file = memfd_create("data", 0);
    for (int fd = file + 1; fd < 64; fd++)
        dup2(file, fd);
    use_every_path();
    for (int fd = file; fd < 64; fd++)
        expect(lseek(fd, 0, SEEK_END) == 0, "descriptor %d was written to or closed", fd);
}

CASE(no_descriptor_is_needed, ALWAYS)
{
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    use_every_path();
}

/* The kernel refuses a new user namespace to a process with threads; this is its test for them. */
CASE(no_thread_is_started, ALWAYS)
{
    need_real_kernel("a process with one thread");
    use_every_path();
    if (unshare(CLONE_THREAD)) {
        expect(errno != EINVAL, "the process has other threads");
        skip("needs unshare: %s", strerror(errno));
    }
}

CASE(no_signal_is_handled, ALWAYS)
{
    use_every_path();
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            expect(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN,
                   "signal %d has a handler", number);
    }
}

CASE(the_program_may_move_the_break, ALWAYS)
{
    churn(1, 500);
    char *own = sbrk(MIB);
    require(own != (void *)-1);
    memset(own, 'o', MIB);
    use_every_path();
    require(holds(own, MIB, 'o'));
}

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void report_forbidden_call(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    finish(CASE_FAILED, "forbidden system call %d", info->si_syscall);
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define FORBID_THE_REST BPF_STMT(BPF_RET, SECCOMP_RET_TRAP)

/* Those that docs/compatibility.md lists, and two for the case to end by. */
#define ALLOW_MEMORY_CALLS                                                                         \
    ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise),        \
        ALLOW(futex), ALLOW(clock_gettime), ALLOW(write), ALLOW(exit_group)

static void use_every_path_under(struct sock_fprog filter)
{
    struct sigaction action = {.sa_sigaction = report_forbidden_call, .sa_flags = SA_SIGINFO};
    sigaction(SIGSYS, &action, NULL);
    free(filled(1, 1));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        skip("needs seccomp");
    use_every_path();
}

/* A rule on function names asks the shim to read files, and a live file has to be removed. */
CASE(only_memory_system_calls, ALWAYS & ~(RULED | LIVE))
{
    static struct sock_filter rules[] = {LOAD_NUMBER, ALLOW_MEMORY_CALLS, FORBID_THE_REST};
    use_every_path_under((struct sock_fprog){COUNT(rules), rules});
}

static size_t count_live_files(void)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*.live", getenv("MCXT_LIVE"));
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

/* The file's name rests on what /proc says, and sandboxes have their own. */
CASE(an_exec_replaces_the_live_file, LIVE)
{
    need_real_kernel("the process's own start time");
    free(filled(1, 1));
    if (!getenv("TEST_HAS_RESTARTED")) {
        require(setenv("TEST_HAS_RESTARTED", "1", 1) == 0);
        restart();
    }
    expect(count_live_files() == 1, "there are %zu live files", count_live_files());
}

/* docs/stats.md lists the two. */
CASE(a_live_file_takes_two_more_system_calls, LIVE)
{
    static struct sock_filter rules[] = {
        LOAD_NUMBER, ALLOW_MEMORY_CALLS, ALLOW(getpid), ALLOW(unlinkat), FORBID_THE_REST,
    };
    free(filled(1, 1));
    expect(count_live_files() > 0, "there is no live file");
    use_every_path_under((struct sock_fprog){COUNT(rules), rules});
}

/* The heap of a service in which a few objects of each request live on. */
CASE(space_between_survivors_is_reused, ALWAYS)
{
    void *request[500];
    for (size_t round = 0; round < 600; round++) {
        for (size_t i = 0; i < COUNT(request); i++)
            request[i] = filled(200 + i % 100, (int)round);
        blocks[round] = request[round % COUNT(request)];
        request[round % COUNT(request)] = NULL;
        free_all(request, COUNT(request));
    }
    for (size_t round = 0; round < 600; round++)
        require(holds(blocks[round], 200, (int)round));
    expect_peak_below(24 * MIB, ALWAYS);
}
