/*
 * A standard stream as it was at start-up.  By exit the program may have closed it, as the GNU
 * tools all do, or have opened one of its own files under the same number.  These change errno.
 */
#ifndef MCXT_STREAM_H
#define MCXT_STREAM_H

#include "compiler.h"

#include <sys/stat.h>

/* Zeroed, it stands for a stream that was closed from the start. */
struct stream {
    bool was_open;
    int descriptor;
    int spare; /* a duplicate of our own, or -1 */
    dev_t device;
    ino_t inode;
};

struct stream stream_note(int descriptor);
bool stream_is_file(const struct stream *stream, const struct stat *file);

void stream_keep_spare(struct stream *stream);
void stream_drop_spare(struct stream *stream);

/* A descriptor that still leads to the stream, or -1. */
int stream_find(const struct stream *stream);

#endif
