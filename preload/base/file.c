#include "base/file.h"

#include "base/os.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool file_status(const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0;
}

int file_open(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                        DEFFILEMODE);
}

bool file_close(int descriptor)
{
    return syscall(SYS_close, descriptor) == 0 || errno == EINTR;
}

bool file_read_link(const char *path, char *target, size_t size)
{
    long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, size);
    if (length < 0)
        return false;
    if ((size_t)length == size) {
        errno = ENAMETOOLONG;
        return false;
    }
    target[length] = '\0';
    return true;
}

/* Copies rather than maps the file, which would fault if someone then cut it short. */
static bool read_descriptor(int descriptor, size_t limit, struct file_contents *contents)
{
    char *buffer = os_map(limit);
    if (buffer == NULL) {
        errno = ENOMEM;
        return false;
    }
    size_t length = 0;
    for (long got = 1; got != 0 && length < limit;) {
        got = syscall(SYS_read, descriptor, buffer + length, limit - length);
        if (got > 0) {
            length += (size_t)got;
        } else if (got < 0 && errno != EINTR) {
            os_unmap(buffer, limit);
            return false;
        }
    }
    *contents = (struct file_contents){{buffer, buffer + length}, limit};
    return true;
}

bool file_read(const char *path, size_t limit, struct file_contents *contents)
{
    int descriptor = file_open(path, O_RDONLY);
    if (descriptor < 0)
        return false;
    bool was_read = read_descriptor(descriptor, limit, contents);
    file_close(descriptor);
    return was_read;
}

void file_release(const struct file_contents *contents)
{
    os_unmap((void *)contents->bytes.start, contents->mapped);
}

/* /proc/self is the main thread's, and empties as that exits.  Linux 3.17 added the other. */
struct proc_path file_in_own_proc(const char *name)
{
    int program = file_open("/proc/self/exe", O_PATH);
    if (program >= 0)
        file_close(program);
    struct proc_path path;
    text_format(path.text, sizeof path.text, "/proc/%s/%s", program >= 0 ? "self" : "thread-self",
                name);
    return path;
}

const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}
