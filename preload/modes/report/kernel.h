/* What the kernel says of this process's memory.  These change errno. */
#ifndef MCXT_KERNEL_H
#define MCXT_KERNEL_H

#include "compiler.h"

struct kernel_figures {
    size_t rss_bytes; /* 0 if it is not known */
    size_t anonymous_bytes;
};

struct kernel_figures kernel_read_figures(void);

/* A descriptor, or -1.  The other two take either. */
int kernel_open_page_map(void);
void kernel_close_page_map(int page_map);

/* Of a range; or `otherwise`, if the map cannot be read. */
size_t kernel_resident_bytes(int page_map, uintptr_t start, size_t size, size_t otherwise);

#endif
