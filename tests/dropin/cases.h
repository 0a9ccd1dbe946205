/*
 * Tests that are whole programs, each run in a new process under each setting of the shim.
 *
 *     PROGRAM                 every case, with TEST_SHIM preloaded
 *     PROGRAM CASE            one case
 *     PROGRAM CASE SETTING    the case itself, in this process, with the environment as it is
 *
 * TEST_SETTINGS="auto live" leaves out the other settings.
 *
 * A case passes if it returns and nothing was printed.  Reporting and measuring never allocate.
 */
#ifndef TESTS_CASES_H
#define TESTS_CASES_H

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Before 2.33 only the shim has it. */
#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
#define mallinfo2() ((struct mallinfo2(*)(void))need_symbol("mallinfo2"))()
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define VISIBLE __attribute__((visibility("default")))

enum setting {
    GLIBC = 1 << 0, /* no shim, which shows that a case asks no more than glibc gives */
    AUTO = 1 << 1,
    ASET = 1 << 2,
    GENERATION = 1 << 3,
    SLAB = 1 << 4,
    BUMP = 1 << 5,
    JEMALLOC = 1 << 6,
    SYSTEM = 1 << 7,
    CHECKED = 1 << 8, /* MCXT_CHECK=1 */
    RULED = 1 << 9,   /* a rule that never matches, which makes every call walk to its site */
    LIVE = 1 << 10,   /* MCXT_LIVE, with a folder that the runner makes and removes */

    TYPES = ASET | GENERATION | SLAB | BUMP,
    CONTEXTS = AUTO | TYPES,
    ALWAYS = (1 << 11) - 1
};

struct test_case {
    const char *name;
    void (*run)(void);
    unsigned settings;
    const char *environment[6];
    struct test_case *next;
};

void case_register(struct test_case *test);

/* Any further arguments are "NAME=VALUE" strings for the environment. */
#define CASE(name, settings, ...)                                                                  \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        static struct test_case test = {#name, name, settings, {__VA_ARGS__}, NULL};               \
        case_register(&test);                                                                      \
    }                                                                                              \
    static void name(void)

bool running_under(unsigned settings);

/* Runs the case again from the start, by exec. */
__attribute__((noreturn)) void restart(void);

enum {
    CASE_FAILED = 1,
    CASE_SKIPPED = 77
};

__attribute__((noreturn, format(printf, 2, 3))) void finish(int status, const char *format, ...);

#define skip(...) finish(CASE_SKIPPED, __VA_ARGS__)
#define expect(condition, ...) ((condition) ? (void)0 : finish(CASE_FAILED, __VA_ARGS__))
#define require(condition) expect(condition, "%s:%d: %s", __FILE__, __LINE__, #condition)

/* Skips the case if nothing in the process defines `name`. */
void *need_symbol(const char *name);

/* Skips the case under qemu-user, which does not give a program `what`. */
void need_real_kernel(const char *what);

/* A "Field: N kB" line of a file in /proc, in bytes. */
size_t proc_bytes(const char *path, const char *field);

/* Leaves out the pages of files, which come and go with the code that has run. */
size_t resident_bytes(void);
size_t count_threads(void);
void expect_resident_below(size_t bound);

/* Only under `settings`: a policy that suits a program badly may cost memory. */
void expect_peak_below(size_t bound, unsigned settings);

void *filled(size_t size, int byte);
bool holds(const void *block, size_t size, int byte);
bool is_aligned(const void *block, size_t alignment);

void fill_all(void **blocks, size_t count, size_t size);
void free_all(void **blocks, size_t count);

/* Ordinary traffic: verified blocks of 1 byte to 256 KiB, all freed at the end. */
void churn(unsigned seed, int steps);

/* `size` bytes, with enough that cannot be read on both sides to catch a stray frame walk. */
void *guarded_stack(size_t size);

pthread_t spawn(void *(*body)(void *), void *argument);
void join(pthread_t thread);

/* Fails unless the child exits with 0. */
void reap(pid_t child);
void run_in_child(void (*body)(void));

/* A module from the build folder of the running program. */
void *load_module(const char *name);
void *find_symbol(void *module, const char *name);

#ifdef __cplusplus
}
#endif

#endif
