/*
 * For the tests that stand in for syscall().  The shim gives pages up through libc's own munmap(),
 * mremap() and madvise(), which it looks up as it starts.  This sends those to syscall() too.
 */
#ifndef MCXT_TESTS_LIBC_TO_SYSCALL_H
#define MCXT_TESTS_LIBC_TO_SYSCALL_H

#include <sys/syscall.h>
#include <unistd.h>

#include "site/exports.h"

static long munmap_by_syscall(void *start, size_t size)
{
    return syscall(SYS_munmap, start, size);
}

static long mremap_by_syscall(void *start, size_t old_size, size_t size, int flags)
{
    return syscall(SYS_mremap, start, old_size, size, (long)flags, NULL);
}

static long madvise_by_syscall(void *start, size_t size, int advice)
{
    return syscall(SYS_madvise, start, size, (long)advice);
}

/* Must run before the shim starts. */
static void send_libc_to_syscall(void)
{
    exports_repoint(exports_libc(), "munmap", munmap_by_syscall);
    exports_repoint(exports_libc(), "mremap", mremap_by_syscall);
    exports_repoint(exports_libc(), "madvise", madvise_by_syscall);
}

#endif
