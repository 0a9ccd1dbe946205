/* What the kernel says of this process's memory.  These change errno. */
#ifndef MCXT_KERNEL_H
#define MCXT_KERNEL_H

#include "compiler.h"

struct kernel_figures {
    size_t rss_bytes; /* 0 if it is not known */
    size_t anonymous_bytes;
    bool shares_nothing; /* none of its anonymous pages is another process's too */
};

struct kernel_figures kernel_read_figures(void);

struct page_map {
    int descriptor;         /* or -1, which the functions below take too */
    uint64_t resident_bits; /* that a resident page's word has */
};

struct page_map kernel_open_page_map(struct kernel_figures kernel);
void kernel_close_page_map(struct page_map map);

/* Of a range; or `otherwise`, if the map cannot be read. */
size_t kernel_resident_bytes(struct page_map map, uintptr_t start, size_t size, size_t otherwise);

#endif
