/* What the files of the program `scenarios` share. */
#ifndef MCXT_TESTS_FOREIGN_SCENARIOS_H
#define MCXT_TESTS_FOREIGN_SCENARIOS_H

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define JEMALLOC_SO "libjemalloc.so.2"

/* Weak, as in programs that use jemalloc if it is there. */
#define PROBED __attribute__((weak, visibility("default")))
PROBED void *mallocx(size_t size, int flags);
PROBED void *rallocx(void *pointer, size_t size, int flags);
PROBED size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
PROBED size_t sallocx(const void *pointer, int flags);
PROBED void dallocx(void *pointer, int flags);
PROBED void sdallocx(void *pointer, size_t size, int flags);
PROBED size_t nallocx(size_t size, int flags);
PROBED void free_sized(void *pointer, size_t size);
PROBED void free_aligned_sized(void *pointer, size_t alignment, size_t size);
PROBED int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

#define EXPECT(condition) expect(condition, #condition, __FILE__, __LINE__)

static inline void expect(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
        exit(1);
    }
}

static inline void *symbol(void *module, const char *name)
{
    void *address = dlsym(module, name);
    expect(address != NULL, name, __FILE__, __LINE__);
    return address;
}

static inline void *in_libc(const char *name)
{
    return symbol(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), name);
}

/* In first_calls.c. */
void threads_race_to_malloc(void);
void threads_race_to_trim(void);
void threads_race_to_trim_on_handle(void);
void threads_race_to_mallopt(void);
void threads_race_to_mallinfo(void);
void threads_race_to_realloc_on_handle(void);
void allocating_leaves_glibc_asleep(void);
void tuning_leaves_glibc_asleep(void);
void extended_calls_leave_glibc_asleep(void);
void stand_ins_leave_glibc_asleep(void);
void tuning_reaches_a_glibc_in_use(void);
void each_mallopt_is_passed_on_once(void);

#endif
