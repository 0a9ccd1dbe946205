/*
 * Preloaded beside the shim, this makes the kernel seem to have pages of PAGE_BYTES.
 *
 * The shim's system calls come to syscall() here.  Mappings are aligned and rounded up as
 * that kernel would.  A call that it would refuse, or that would discard more than was asked,
 * ends the process.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../libc_to_syscall.h"
#include "../syscall_words.h"

/* glibc's other name for sysconf().  NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*) */
long __sysconf(int name);

/* Changing libc's symbol table takes an mprotect(), which must cover the real pages alone. */
static bool is_intercepting;

/* This library comes after the shim, and so is initialised before it. */
__attribute__((constructor)) static void intercept(void)
{
    send_libc_to_syscall();
    is_intercepting = true;
}

MCXT_EXPORT int getpagesize(void)
{
    return is_intercepting ? PAGE_BYTES : (int)__sysconf(_SC_PAGESIZE);
}

MCXT_EXPORT long sysconf(int name)
{
    return name == _SC_PAGESIZE ? PAGE_BYTES : __sysconf(name);
}

static void require_aligned(size_t value, const char *complaint)
{
    if (value % PAGE_BYTES != 0 && write(STDERR_FILENO, complaint, strlen(complaint)) != 0)
        abort();
}

/* Address space for `size` bytes that starts on a page. */
static void *reserve(size_t size)
{
    char *area = mmap(NULL, size + PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return MAP_FAILED;
    char *start = (char *)align_down((uintptr_t)area + PAGE_BYTES, PAGE_BYTES);
    munmap(area, (size_t)(start - area));
    munmap(start + size, (size_t)(area + PAGE_BYTES - start));
    return start;
}

static void *or_release(void *result, void *reserved, size_t size)
{
    if (result == MAP_FAILED)
        munmap(reserved, size);
    return result;
}

static void *map(void *start, size_t size, int protection, int flags, int file, off_t offset)
{
    require_aligned((size_t)offset, "mmap: the offset is inside a page\n");
    if (flags & MAP_FIXED)
        return mmap(start, size, protection, flags, file, offset);
    start = reserve(size);
    if (start == MAP_FAILED)
        return MAP_FAILED;
    return or_release(mmap(start, size, protection, flags | MAP_FIXED, file, offset), start, size);
}

static void *remap(void *old, size_t old_size, size_t size, int flags, void *target)
{
    if (flags != MREMAP_MAYMOVE)
        return mremap(old, old_size, size, flags, target);
    if (mremap(old, old_size, size, 0) == old)
        return old;
    target = reserve(size);
    if (target == MAP_FAILED)
        return MAP_FAILED;
    return or_release(mremap(old, old_size, size, flags | MREMAP_FIXED, target), target, size);
}

/* dlsym() may allocate, and the first call comes from inside malloc. */
static long call_libc(long number, const long *a)
{
    __typeof__(syscall) *real = exports_find(exports_libc(), "syscall");
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

MCXT_EXPORT long syscall(long number, ...)
{
    long a[SYSCALL_WORDS];
    READ_SYSCALL_WORDS(a, number);

    void *start = (void *)a[0];
    size_t size = align_up((size_t)a[1], PAGE_BYTES);
    switch (number) {
    case SYS_mmap:
        if (a[3] & MAP_FIXED)
            require_aligned((uintptr_t)start, "mmap: the start is inside a page\n");
        return (long)map(start, size, (int)a[2], (int)a[3], (int)a[4], a[5]);
    case SYS_mremap:
        require_aligned((uintptr_t)start, "mremap: the start is inside a page\n");
        return (long)remap(start, size, align_up((size_t)a[2], PAGE_BYTES), (int)a[3],
                           (void *)a[4]);
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
        require_aligned((uintptr_t)start, "munmap, mprotect or madvise: the start is in a page\n");
        if (number == SYS_madvise && a[2] == MADV_DONTNEED)
            require_aligned((size_t)a[1], "madvise: the end is inside a page\n");
        a[1] = (long)size;
        break;
    }
    return call_libc(number, a);
}
