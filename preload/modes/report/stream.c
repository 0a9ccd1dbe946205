#include "modes/report/stream.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Clear of what a first open() expects, of the round numbers that scripts pick, and of 255. */
#define LOWEST_SPARE 231

struct stream stream_note(int descriptor)
{
    struct stat status = {0};
    bool is_open = syscall(SYS_fstat, descriptor, &status) == 0;
    return (struct stream){.was_open = is_open,
                           .descriptor = descriptor,
                           .spare = -1,
                           .device = status.st_dev,
                           .inode = status.st_ino};
}

bool stream_is_file(const struct stream *stream, const struct stat *file)
{
    return stream->was_open && stream->device == file->st_dev && stream->inode == file->st_ino;
}

static bool leads_to(int descriptor, const struct stream *stream)
{
    struct stat status;
    return stream->was_open && descriptor >= 0 && syscall(SYS_fstat, descriptor, &status) == 0 &&
           stream_is_file(stream, &status);
}

void stream_keep_spare(struct stream *stream)
{
    stream->spare = (int)syscall(SYS_fcntl, stream->descriptor, F_DUPFD_CLOEXEC, LOWEST_SPARE);
}

void stream_drop_spare(struct stream *stream)
{
    /* The program may have closed ours and have reused the number. */
    if (leads_to(stream->spare, stream) && syscall(SYS_fcntl, stream->spare, F_GETFD) == FD_CLOEXEC)
        file_close(stream->spare);
    stream->spare = -1;
}

int stream_find(const struct stream *stream)
{
    if (leads_to(stream->descriptor, stream))
        return stream->descriptor;
    return leads_to(stream->spare, stream) ? stream->spare : -1;
}
