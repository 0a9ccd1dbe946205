/* libc's wrappers are cancellation points, and may be interposed by code that allocates. */
#include "base/quiet_write.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a descriptor that the program made non-blocking may stay full. */
#define PATIENCE_SECONDS 2

/* The kernel's signal set, which is smaller than libc's. */
typedef uint64_t signal_set;
#define SIGNAL_BIT(number) ((signal_set)1 << ((number)-1))

static bool wait_until_writable(int descriptor)
{
    struct pollfd wanted = {.fd = descriptor, .events = POLLOUT};
    struct timespec patience = {.tv_sec = PATIENCE_SECONDS};
    return syscall(SYS_ppoll, &wanted, 1, &patience, NULL, sizeof(signal_set)) != 0;
}

static int write_all(int descriptor, const char *bytes, size_t length)
{
    while (length > 0) {
        long written = syscall(SYS_write, descriptor, bytes, length);
        int error = written == 0 ? EIO : errno;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (error != EINTR && !(error == EAGAIN && wait_until_writable(descriptor))) {
            return error;
        }
    }
    return 0;
}

static void discard_pending(signal_set signals)
{
    struct timespec no_wait = {0};
    syscall(SYS_rt_sigtimedwait, &signals, NULL, &no_wait, sizeof signals);
}

int quiet_write(int descriptor, const char *bytes, size_t length)
{
    int saved_errno = errno;
    signal_set ours = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ);
    signal_set blocked = 0;
    signal_set pending = 0;

    bool is_masked = syscall(SYS_rt_sigprocmask, SIG_BLOCK, &ours, &blocked, sizeof ours) == 0;
    /* One that is already pending is the program's, and ours would merge with it. */
    if (blocked & ours)
        syscall(SYS_rt_sigpending, &pending, sizeof pending);

    int error = write_all(descriptor, bytes, length);
    if (error == EPIPE || error == EFBIG)
        discard_pending(SIGNAL_BIT(error == EPIPE ? SIGPIPE : SIGXFSZ) & ~pending);

    if (is_masked)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    errno = saved_errno;
    return error;
}
