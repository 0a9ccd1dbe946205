/*
 * Every system call that the heap makes.  A seccomp filter can arrive at any time, so
 * this list is a promise: mmap, munmap, mremap, madvise, futex and clock_gettime.
 *
 * None of these functions changes errno or is a cancellation point.  Those that give pages up may
 * run a hook of the program's, which may allocate: see base/gate.h.
 */
#ifndef MCXT_OS_H
#define MCXT_OS_H

#include "compiler.h"

/* Reached without a call into the loader, which may allocate. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* No page is smaller, so two addresses in one of these are both readable or both not. */
#define OS_SMALLEST_PAGE 4096

size_t os_page_size(void);

/*
 * MPI libraries patch libc's munmap(), mremap() and madvise() to learn when pages go, so from this
 * call on we give pages up through those.  `find` returns libc's own function of a name.  Like
 * glibc's malloc we pass over any other definition, which may expect no call from inside malloc.
 */
void os_use_libc(void *(*find)(const char *name));

/* Zeroed, private, writable pages, or NULL. */
void *os_map(size_t size);

/* The same for a table that is mostly unused, and so must not be filled out to huge pages. */
void *os_map_sparse(size_t size);

bool os_unmap(void *start, size_t size);

/* For use inside a hook on munmap(), which must not be run again. */
void os_unmap_unseen(void *start, size_t size);

/* Resizes a mapping, moving it if need be.  On NULL it is as it was. */
void *os_remap(void *start, size_t old_size, size_t new_size);

/*
 * Between these two, memory that is freed stays readable: os_unmap() and os_remap() wait.  The
 * caller must not wait for anything meanwhile, and is inside the gate.
 */
void os_pin_mappings(void);
void os_unpin_mappings(void);

/* Returns whole pages to the kernel.  True if they now read as zero. */
bool os_discard(void *start, size_t size);

/* Keeps transparent huge pages from refilling what os_discard() returned. */
void os_forbid_huge_pages(void *start, size_t size);

void os_want_huge_pages(void *start, size_t size);

/* Has the kernel split the huge page that this page is part of, if it is.  Needs Linux 5.4. */
void os_split_huge_page(void *page);

/* Faults in a readable page of a file, without the 15 neighbours that the kernel would add. */
void os_fault_in_alone(const void *address);

/* Whether the aligned word at `address` can be read without a fault. */
bool os_is_readable(const void *address);

/* A coarse monotonic clock. */
uint64_t os_milliseconds(void);

/* Random bits that are the same for the life of the process. */
uint64_t os_secret(void);

/* Sleeps while *word == value; may return early. */
void os_wait(const void *word, uint32_t value);
void os_wait_at_most(const void *word, uint32_t value, unsigned microseconds);
void os_wake_one(const void *word);
void os_wake_all(const void *word);

#endif
