#include "base/os.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/*
 * Through syscall(), because a program or a second preload may wrap mmap() with code
 * that allocates.  Returns the result, or minus the error.
 */
static long call_kernel(long number, const void *address, size_t a, size_t b, size_t c, long d)
{
    int saved = errno;
    long result = syscall(number, address, a, b, c, d, 0L);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
}

static void *address_or_null(long result)
{
    return result < 0 ? NULL : (void *)result;
}

size_t os_page_size(void)
{
    return (size_t)getpagesize();
}

void *os_map(size_t size)
{
    return address_or_null(
        call_kernel(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1));
}

void *os_map_sparse(size_t size)
{
    void *start = os_map(size);
    if (start)
        os_forbid_huge_pages(start, size);
    return start;
}

struct libc_function {
    void *own;   /* libc's definition; NULL until os_use_libc() */
    void *bound; /* the one that the loader gave us */
};

static struct libc_function libc_munmap, libc_mremap, libc_madvise;

void os_use_libc(void *(*find)(const char *name))
{
    libc_munmap = (struct libc_function){find("munmap"), munmap};
    libc_mremap = (struct libc_function){find("mremap"), mremap};
    libc_madvise = (struct libc_function){find("madvise"), madvise};
}

/* Some libraries hook a function by rewriting each module's GOT, and not its code. */
static void *choose_definition(const struct libc_function *function, void *bound_now)
{
    return !function->own || bound_now == function->bound ? function->own : bound_now;
}

static _Atomic uint32_t pin_count;

void os_pin_mappings(void)
{
    pin_count++;
}

void os_unpin_mappings(void)
{
    if (--pin_count == 0)
        os_wake_all((const void *)&pin_count);
}

/* It looks by adding zero, so that whoever pins later sees all that came before the free. */
static void wait_until_unpinned(void)
{
    for (uint32_t count; (count = atomic_fetch_add(&pin_count, 0)) != 0;)
        os_wait((const void *)&pin_count, count);
}

bool os_unmap(void *start, size_t size)
{
    __typeof__(munmap) *unmap = choose_definition(&libc_munmap, munmap);
    int saved = errno;
    wait_until_unpinned();
    long result = unmap ? unmap(start, size) : call_kernel(SYS_munmap, start, size, 0, 0, 0);
    errno = saved;
    return result == 0;
}

void os_unmap_unseen(void *start, size_t size)
{
    wait_until_unpinned();
    call_kernel(SYS_munmap, start, size, 0, 0, 0);
}

void *os_remap(void *start, size_t old_size, size_t new_size)
{
    __typeof__(mremap) *remap = choose_definition(&libc_mremap, mremap);
    int saved = errno;
    wait_until_unpinned();
    long result = remap ? (long)remap(start, old_size, new_size, MREMAP_MAYMOVE)
                        : call_kernel(SYS_mremap, start, old_size, new_size, MREMAP_MAYMOVE, 0);
    errno = saved;
    return address_or_null(result);
}

bool os_discard(void *start, size_t size)
{
    __typeof__(madvise) *advise = choose_definition(&libc_madvise, madvise);
    int saved = errno;
    long result = advise ? advise(start, size, MADV_DONTNEED)
                         : call_kernel(SYS_madvise, start, size, MADV_DONTNEED, 0, 0);
    errno = saved;
    return result == 0;
}

void os_want_huge_pages(void *start, size_t size)
{
    call_kernel(SYS_madvise, start, size, MADV_HUGEPAGE, 0, 0);
}

void os_split_huge_page(void *page)
{
    const int madv_cold = 20; /* which glibc's headers have from 2.31 */
    call_kernel(SYS_madvise, page, os_page_size(), madv_cold, 0, 0);
}

void os_forbid_huge_pages(void *start, size_t size)
{
    call_kernel(SYS_madvise, start, size, MADV_NOHUGEPAGE, 0, 0);
}

/* The kernel's read-around stops at the edge of a mapping, and a hint makes the page one. */
void os_fault_in_alone(const void *address)
{
    const void *page = (const void *)align_down((uintptr_t)address, os_page_size());
    if (call_kernel(SYS_madvise, page, os_page_size(), MADV_RANDOM, 0, 0) != 0)
        return;
    (void)*(const volatile char *)address;
    call_kernel(SYS_madvise, page, os_page_size(), MADV_NORMAL, 0, 0);
}

bool os_is_readable(const void *address)
{
    /* Requeueing no waiters does nothing but compare the word, for which the kernel reads it. */
    long result = call_kernel(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, (long)address);
    return result >= 0 || result == -EAGAIN;
}

uint64_t os_milliseconds(void)
{
    struct timespec now = {0};
    int saved = errno;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    errno = saved;
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t os_secret(void)
{
    /* glibc takes its stack guard and pointer guard from these bytes: reveal neither. */
    uint64_t halves[2];
    memcpy(halves, (const void *)getauxval(AT_RANDOM), sizeof halves);
    return halves[0] * UINT64_C(0x9E3779B97F4A7C15) + halves[1];
}

void os_wait(const void *word, uint32_t value)
{
    call_kernel(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, 0, 0);
}

void os_wait_at_most(const void *word, uint32_t value, unsigned microseconds)
{
    struct timespec limit = {.tv_nsec = microseconds * 1000L};
    call_kernel(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, (size_t)&limit, 0);
}

void os_wake_all(const void *word)
{
    call_kernel(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, 0, 0);
}

void os_wake_one(const void *word)
{
    call_kernel(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, 0, 0);
}
