/* A library that the programs of cases link, so that it stands between the shim and libc. */
#ifndef TESTS_FOREIGN_NEIGHBOUR_H
#define TESTS_FOREIGN_NEIGHBOUR_H

#include "../dropin/cases.h"

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

/* As dlsym(RTLD_NEXT, name) from that library. */
VISIBLE void *neighbour_next(const char *name);

/* Whether the dlsym() and dlvsym() in the library's IFUNC resolver found a function. */
VISIBLE bool neighbour_resolver_found(void);

/* The library wraps _exit() and _Exit(), and turns this status into one of the next two. */
enum {
    STATUS_TO_REPLACE = 40,
    STATUS_FROM_POSIX_EXIT,
    STATUS_FROM_C99_EXIT
};

/* With this variable, the library's constructor turns off glibc's use of mmap(). */
#define EARLY_MALLOPT "EARLY_MALLOPT"

#endif
