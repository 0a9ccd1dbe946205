/* What a large heap costs in mappings, in system calls, and in the work of a single call. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support.h"

static size_t count_mappings(void)
{
    size_t lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps);
    for (int next; (next = getc(maps)) != EOF;)
        lines += next == '\n';
    fclose(maps);
    return lines;
}

/* If each hole split a mapping, a heap of some hundred GiB would reach vm.max_map_count. */
CASE(large_map_count, GLIBC | AUTO)
{
    static void *buffers[6000];
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* Or a header could make its whole buffer resident. */
    free(filled(4 * MIB, 1));              /* As in any program that has run for a while. */
    for (size_t i = 0; i < COUNT(buffers); i++) {
        buffers[i] = malloc(random_between(MIB, 2 * MIB));
        require(buffers[i]);
    }
    shuffle(buffers, COUNT(buffers));
    free_all(buffers, COUNT(buffers) / 2);
    expect_at_most(count_mappings(), 300, "mappings");
}

static _Atomic size_t memory_calls;

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE
static int listener;
static sem_t has_listener;

static void *count_and_allow(void *unused)
{
    while (sem_wait(&has_listener) != 0) {
    }
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        memory_calls++;
        struct seccomp_notif_resp reply = {.id = call.id,
                                           .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return unused;
}

#define NOTIFY_OF(number)                                                                          \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                             \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

/* By seccomp, which sees a call whether or not it goes through libc. */
static bool start_counting_memory_calls(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        NOTIFY_OF(SYS_brk),
        NOTIFY_OF(SYS_mmap),
        NOTIFY_OF(SYS_munmap),
        NOTIFY_OF(SYS_mremap),
        NOTIFY_OF(SYS_mprotect),
        NOTIFY_OF(SYS_madvise),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    require(sem_init(&has_listener, 0, 0) == 0);
    spawn(count_and_allow, NULL); /* before the filter, which it would inherit */
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            &filter);
    return listener >= 0 && sem_post(&has_listener) == 0;
}
#else
static bool start_counting_memory_calls(void)
{
    return false;
}
#endif

#define TEARDOWN_MIB ((size_t)256)

static size_t calls_to_tear_down(bool is_shuffled)
{
    static void *blocks[TEARDOWN_MIB * MIB / 4000];
    fill_all(blocks, COUNT(blocks), 4000);
    if (is_shuffled)
        shuffle(blocks, COUNT(blocks));
    size_t before = memory_calls;
    free_all(blocks, COUNT(blocks));
    return memory_calls - before;
}

/* A hash table's order may cost more: the program could stop halfway, and go idle. */
CASE(teardown_syscalls, GLIBC | AUTO)
{
    if (!start_counting_memory_calls())
        skip("needs seccomp notification, to count system calls");
    expect_at_most(calls_to_tear_down(false), 8 * TEARDOWN_MIB, "system calls in order of birth");
    sleep(2); /* or the second heap would be taken for one that keeps coming back */
    for (int call = 0; call < 100; call++) {
        free(filled(64, 1));
        usleep(10 * 1000);
    }
    expect_at_most(calls_to_tear_down(true), 64 * TEARDOWN_MIB, "system calls in random order");
}

static void *small_object(size_t i)
{
    return malloc_at_site(i % 4, i % 4 < 2 ? 32 : 48);
}

static void forget_which_pages_were_used(void)
{
    int control = open("/proc/self/clear_refs", O_WRONLY);
    if (control < 0 || write(control, "1", 1) != 1)
        skip("needs /proc/self/clear_refs");
    close(control);
}

/*
 * When a heap of millions of objects grows again after a drop, no malloc may stall to go through
 * all of its blocks.  The memory that the calls read or write stands for their time.
 */
CASE(regrowth_stall, AUTO)
{
    const size_t count = 40000000, regrown = 200000;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    void **objects = filled(count * sizeof *objects, 0);
    for (size_t i = 0; i < count; i++)
        objects[i] = small_object(i);
    for (size_t i = 0; i < count; i++) {
        if (random_between(1, 20) != 1)
            free(objects[i]);
    }

    forget_which_pages_were_used();
    for (size_t i = 0; i < regrown; i++)
        small_object(i);
    size_t used = proc_bytes("/proc/self/smaps_rollup", "Referenced:");
    expect_at_most(used / KIB, 16 * KIB, "KiB read or written to allocate 8 MB");
}

/* The chunks are not touched, so it is only addresses that they take. */
CASE(aligned_map_count, AUTO | JEMALLOC | CHECKED)
{
    static void *chunks[5000];
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (size_t alignment = 16 * KIB; alignment <= 4 * MIB; alignment *= 16) {
        for (size_t i = 0; i < COUNT(chunks); i++)
            require(posix_memalign(&chunks[i], alignment, 16 * KIB) == 0);
        expect_at_most(count_mappings(), 1000, "mappings");
    }
}

CASE(many_large_chunks_grow_without_a_copy, GLIBC | AUTO)
{
    void *previous = NULL;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int i = 0; i < 1000; i++) {
        void *next = malloc(1100 * KIB);
        require(next && (!previous || realloc(previous, 2200 * KIB)));
        previous = next;
    }
    expect_resident_at_most(64 * MIB);
}
