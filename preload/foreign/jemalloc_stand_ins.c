/*
 * What the private jemalloc gets in place of the C library.  It is to read no setting and no
 * file, start no thread, make no system call that base/os.h does not list, and need neither
 * libm nor libgcc_s.  link-jemalloc says which call leads to which stand-in.
 */
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/message.h"
#include "base/os.h"
#include "foreign/jemalloc_pages.h"

/* Only jemalloc calls these, by the prototypes that it was compiled with. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void *stand_in_mmap(void *address, size_t size, int protection, int flags)
{
    /* A fixed mapping commits or decommits pages that jemalloc has.  Ours stay committed. */
    if (flags & MAP_FIXED)
        return protection == PROT_NONE ? MAP_FAILED : address;
    /* A hint is an attempt to grow in place, which seldom works: mappings go downwards. */
    void *start = address ? NULL : jemalloc_pages_map(size);
    return start ? start : MAP_FAILED;
}

/*
 * Whole extents go by way of a hook, so this is for the padding of aligned ones.  jemalloc only
 * prints a failure, and the pages are lost to it either way.
 */
int stand_in_munmap(void *start, size_t size)
{
    if (!jemalloc_pages_should_trim(start, size) || !jemalloc_pages_unmap(start, size))
        os_discard(start, size);
    return 0;
}

int stand_in_madvise(void *start, size_t size, int advice)
{
    return advice == MADV_DONTNEED && os_discard(start, size) ? 0 : -1;
}

/* Some of our options turn off what an older jemalloc does not have, and it complains of those. */
static bool is_about_unknown_option(const char *text)
{
    static const char complaint[] = "<jemalloc>: Invalid conf pair";
    return strncmp(text, complaint, sizeof complaint - 1) == 0;
}

/* jemalloc reads /proc and /sys this way, and reports that its heap is damaged. */
long stand_in_syscall(long number, ...)
{
    if (number != SYS_write) {
        errno = ENOSYS;
        return -1;
    }
    va_list arguments;
    va_start(arguments, number);
    (void)va_arg(arguments, int);
    const char *text = va_arg(arguments, const char *);
    size_t length = va_arg(arguments, size_t);
    va_end(arguments);
    if (!is_about_unknown_option(text))
        message("%.*s", (int)strcspn(text, "\n"), text);
    return (long)length;
}

/* With one arena, the count only decides whether jemalloc spins before it sleeps on a lock. */
int stand_in_sched_getaffinity(pid_t process, size_t size, cpu_set_t *set)
{
    (void)process;
    CPU_ZERO_S(size, set);
    CPU_SET_S(0, size, set);
    CPU_SET_S(1, size, set);
    return 0;
}

/* jemalloc 5.2 counts the processors this way instead, for which glibc would read /sys. */
long stand_in_sysconf(int name)
{
    return name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF ? 2 : sysconf(name);
}

int stand_in_sched_yield(void)
{
    return 0;
}

/* For secure_getenv(). */
void *stand_in_nothing(void)
{
    return NULL;
}

/* For readlink(), sbrk() and others that jemalloc can do without. */
long stand_in_failure(void)
{
    errno = ENOENT;
    return -1;
}

/* For what only profiling and background threads call. */
void stand_in_unreachable(void)
{
    message_fatal("the built-in jemalloc used a feature that is switched off");
}

/*
 * jemalloc waits for ever for the thread that began its start, even if that failed.  Starts
 * are serialised already, so to it every thread is the same one.
 */
unsigned long stand_in_pthread_self(void)
{
    return 1;
}
