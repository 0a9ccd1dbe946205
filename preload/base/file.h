/*
 * Reading files from inside malloc.  These go straight to the kernel, since libc's wrappers
 * are cancellation points and may be interposed by code that allocates.  They change errno.
 */
#ifndef MCXT_FILE_H
#define MCXT_FILE_H

#include "base/slice.h"

#include <sys/stat.h>

/* Follows symbolic links. */
bool file_status(const char *path, struct stat *status);

/* Returns -1 on failure.  Never waits for a FIFO, and is not inherited across exec. */
int file_open(const char *path, int flags);
bool file_close(int descriptor);

/* False unless the whole target fits, with its NUL. */
bool file_read_link(const char *path, char *target, size_t size);

struct file_contents {
    struct slice bytes;
    size_t mapped;
};

/* Reads at most `limit` bytes.  After success, call file_release(). */
bool file_read(const char *path, size_t limit, struct file_contents *contents);
void file_release(const struct file_contents *contents);

struct proc_path {
    char text[sizeof "/proc/thread-self/fd/2147483647"];
};

/* The path of one of the process's own files in /proc, even after its main thread has exited. */
struct proc_path file_in_own_proc(const char *name);

/* What follows the last slash. */
const char *file_name_of(const char *path);

#endif
