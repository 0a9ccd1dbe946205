/* System calls are made directly: libc's wrappers can be cancelled, or interposed and allocate. */
#include "site/module_file.h"

#include "base/file.h"
#include "base/os.h"
#include "site/elf_symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Holds any line of /proc/self/maps whose path can be opened. */
#define MAPS_BUFFER_SIZE ((size_t)2 * PATH_MAX)

static long open_for_reading(const char *path)
{
    /* Whatever is there now might be a pipe or a terminal. */
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static struct file_stamp stamp_of(const struct stat *status)
{
    return (struct file_stamp){status->st_dev, status->st_ino, status->st_size, status->st_mtim};
}

void module_file_unmap(struct module_file *file)
{
    if (file->contents.left != 0)
        os_unmap((void *)file->contents.next, file->contents.left);
    *file = (struct module_file){0};
}

static bool map_if_matching(const char *path, uint64_t fingerprint, struct module_file *file)
{
    long descriptor = open_for_reading(path);
    if (descriptor < 0)
        return false;

    struct stat status;
    if (syscall(SYS_fstat, descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        size_t size = (size_t)status.st_size;
        void *start = (void *)syscall(SYS_mmap, NULL, size, (long)PROT_READ, (long)MAP_PRIVATE,
                                      descriptor, 0L);
        if (start != MAP_FAILED)
            *file = (struct module_file){bytes_of(start, size), stamp_of(&status)};
    }
    syscall(SYS_close, descriptor);

    if (elf_file_matches(file->contents, fingerprint))
        return true;
    module_file_unmap(file);
    return false;
}

static uintptr_t read_hexadecimal(const char **text)
{
    uintptr_t value = 0;
    for (; **text != '\0' && **text != '-' && **text != ' '; ++*text)
        value = value * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return value;
}

/* A line reads "start-end permissions offset device inode path". */
static const char *path_if_covering(const char *line, uintptr_t address)
{
    uintptr_t start = read_hexadecimal(&line);
    uintptr_t end = read_hexadecimal(&line);
    return start <= address && address < end ? strchr(line, '/') : NULL;
}

/* The path, within `buffer`, of the file that is mapped at `address`; or NULL. */
static const char *search_maps(long descriptor, uintptr_t address, char *buffer)
{
    for (size_t held = 0;;) {
        long count = syscall(SYS_read, descriptor, buffer + held, MAPS_BUFFER_SIZE - held);
        if (count <= 0)
            return NULL;
        held += (size_t)count;

        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', held)) != NULL; line = end + 1) {
            *end = '\0';
            held -= (size_t)(end + 1 - line);
            const char *path = path_if_covering(line, address);
            if (path != NULL)
                return path;
        }
        memmove(buffer, line, held);
    }
}

/* The kernel still knows the way to a file after a rename, or a chdir() from a relative path. */
static void map_by_address(const struct module_record *record, struct module_file *file)
{
    char *buffer = os_map(MAPS_BUFFER_SIZE);
    if (buffer == NULL)
        return;

    long descriptor = open_for_reading(file_in_own_proc("maps").text);
    if (descriptor >= 0) {
        const char *path = search_maps(descriptor, record->object.start, buffer);
        syscall(SYS_close, descriptor);
        if (path != NULL)
            map_if_matching(path, record->fingerprint, file);
    }
    os_unmap(buffer, MAPS_BUFFER_SIZE);
}

struct module_file module_file_map(const struct module_record *record)
{
    struct module_file file = {0};

    /* Whoever started a privileged program must not steer it to a file of their choice. */
    if (getauxval(AT_SECURE) != 0)
        return file;

    /* This link reaches even a deleted program. */
    if (record->is_program &&
        map_if_matching(file_in_own_proc("exe").text, record->fingerprint, &file))
        return file;
    if (!map_if_matching(record->module.path, record->fingerprint, &file) && record->loaded)
        map_by_address(record, &file);
    return file;
}

bool module_file_is_unchanged(const struct module_record *record, const struct module_file *file)
{
    struct stat status;
    if (file->contents.left == 0 ||
        syscall(SYS_newfstatat, AT_FDCWD, record->module.path, &status, 0) != 0)
        return false;

    struct file_stamp stamp = stamp_of(&status);
    return memcmp(&stamp, &file->stamp, sizeof stamp) == 0;
}
