#include "pages/live_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/message.h"
#include "base/os.h"
#include "base/text.h"

#define XFS_MAGIC 0x58465342
#define START_TIME_FIELD 22

/* A process needs one more name for each user that it has been. */
#define NAMES_TRIED 8

/* Not an errno: the file system is not one of those below. */
#define UNSUITABLE (-1)

/* In clock ticks since the boot, or 0. */
static uint64_t start_time(void)
{
    struct file_contents stat;
    if (!file_read("/proc/self/stat", 4 * KIB, &stat))
        return 0;
    /* The second field is the program's name, in brackets, and may hold anything. */
    const char *next = memrchr(stat.bytes.start, ')', slice_length(stat.bytes));
    uint64_t ticks = 0;
    for (int field = 2; next && next < stat.bytes.end && field <= START_TIME_FIELD; next++) {
        if (*next == ' ')
            field++;
        else if (field == START_TIME_FIELD)
            ticks = ticks * 10 + (uint64_t)(*next - '0');
    }
    file_release(&stat);
    return ticks;
}

/*
 * The number of the PID namespace, or 0.  gVisor gives that a new number whenever it is asked, but
 * there /proc is as old as the sandbox.
 */
static uint64_t container_id(void)
{
    struct stat first, second;
    if (!file_status("/proc/self/ns/pid", &first) || !file_status("/proc/self/ns/pid", &second))
        return 0;
    if (first.st_ino == second.st_ino)
        return first.st_ino;
    return file_status("/proc", &first) ? (uint64_t)first.st_ctim.tv_nsec : 0;
}

/*
 * The same after an exec, so that the new program replaces the old one's file.  Different for a
 * container that shares the folder, or that restarts with the pid of the process that was killed.
 */
static uint32_t process_tag(void)
{
    uint64_t start = start_time();
    uint64_t tag = container_id() << 32 ^ (start ? start : os_milliseconds());
    return (uint32_t)(tag * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

/*
 * Those that overwrite a page in place, so that one which has room keeps it.  Copy-on-write needs
 * new room after each writeback, and a server can fail: either would be a SIGBUS in malloc.
 */
static bool overwrites_in_place(int descriptor)
{
    static const uint32_t kinds[] = {TMPFS_MAGIC, RAMFS_MAGIC, EXT4_SUPER_MAGIC, XFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    if (syscall(SYS_fstatfs, descriptor, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

/* Going past the limit on a file's size would raise SIGXFSZ. */
static int set_size(int descriptor, size_t *size, bool may_shrink)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < *size) {
        if (!may_shrink || limit.rlim_cur < os_page_size())
            return EFBIG;
        *size = align_down(limit.rlim_cur, os_page_size());
    }
    return syscall(SYS_ftruncate, descriptor, *size) == 0 ? 0 : errno;
}

static int map_file(int descriptor, void **address, size_t *size)
{
    int error =
        overwrites_in_place(descriptor) ? set_size(descriptor, size, !*address) : UNSUITABLE;
    if (error)
        return error;
    int flags = MAP_SHARED | (*address ? MAP_FIXED : 0);
    *address = (void *)syscall(SYS_mmap, *address, *size, PROT_NONE, flags, descriptor, 0L);
    if (*address == MAP_FAILED)
        return errno;
    /* Reading ahead would fill the page cache with the hole. */
    syscall(SYS_madvise, *address, *size, MADV_RANDOM);
    os_forbid_huge_pages(*address, *size);
    return 0;
}

static void complain(const struct live_file *file, int error)
{
    message("%s: cannot keep a file in %s: %s; ignored", file->variable, file->folder,
            error == UNSUITABLE ? "its file system is not tmpfs, ext4, XFS or an overlay"
                                : text_of_error(error));
}

/* Leaves that tag's name in `path`.  False if it is too long. */
static bool remove_with_tag(struct live_file *file, uint32_t tag)
{
    if (text_format(file->path, PATH_MAX, "%s/mcxt-%d-%08" PRIx32 ".%s", file->folder, getpid(),
                    tag, file->suffix) >= PATH_MAX)
        return false;
    /* Only now, or a child's signal handler could _exit() and remove the parent's file. */
    file->creator = getpid();
    syscall(SYS_unlinkat, AT_FDCWD, file->path, 0);
    return true;
}

/*
 * In place of any file with that tag.  One with the next tag goes too, or it would outlast the
 * process: it is from before an exec, when this tag was still root's.  A descriptor, or -1 with
 * errno set.
 */
static int open_with_tag(struct live_file *file, uint32_t tag)
{
    if (!remove_with_tag(file, tag + 1) || !remove_with_tag(file, tag)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    return (int)syscall(SYS_openat, AT_FDCWD, file->path, flags, S_IRUSR | S_IWUSR);
}

/*
 * In a sticky folder, a process that has dropped root cannot remove the file that it had before
 * its exec.  It takes the next tag.  Of files whose tags are that close, a reader takes the newest.
 */
static int open_own_file(struct live_file *file)
{
    uint32_t tag = process_tag();
    int descriptor = open_with_tag(file, tag);
    for (uint32_t step = 1; descriptor < 0 && errno == EEXIST && step < NAMES_TRIED; step++)
        descriptor = open_with_tag(file, tag + step);
    return descriptor;
}

void *live_file_create(struct live_file *file, void *address, size_t *size)
{
    int descriptor = open_own_file(file);
    if (descriptor < 0) {
        complain(file, errno);
        return NULL;
    }
    syscall(SYS_fchmod, descriptor, S_IRUSR | S_IWUSR); /* The umask may have taken these too. */
    int error = map_file(descriptor, &address, size);
    file_close(descriptor);
    if (error)
        live_file_abandon(file, error);
    return error ? NULL : address;
}

/* Where a store would raise SIGBUS, a system call that makes the store just fails. */
bool live_file_open_pages(char *start, size_t size)
{
    if (syscall(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    for (char *page = start; page < start + size; page += os_page_size()) {
        if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, page) != 0)
            return false;
        memset(page, 0, sizeof(struct timespec));
    }
    return true;
}

void live_file_abandon(const struct live_file *file, int error)
{
    complain(file, error);
    live_file_remove(file);
}

void live_file_remove(const struct live_file *file)
{
    if (getpid() == file->creator)
        syscall(SYS_unlinkat, AT_FDCWD, file->path, 0);
}
