/*
 * The file that a module was loaded from, which may since have been moved, deleted or
 * replaced.  These functions change errno, but are not cancellation points.
 */
#ifndef MCXT_MODULE_FILE_H
#define MCXT_MODULE_FILE_H

#include "site/module_record.h"

#include <sys/stat.h>

/* Changes when a file is written to or replaced. */
struct file_stamp {
    dev_t device;
    ino_t inode;
    off_t size;
    struct timespec modified;
};

struct module_file {
    struct bytes contents; /* empty if no file of the right build was found */
    struct file_stamp stamp;
};

struct module_file module_file_map(const struct module_record *record);
void module_file_unmap(struct module_file *file);

/* Whether the module's path still leads to the file as it was when it was mapped. */
bool module_file_is_unchanged(const struct module_record *record, const struct module_file *file);

#endif
