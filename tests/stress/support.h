/* What the stress programs share.  None of it allocates. */
#ifndef MCXT_STRESS_SUPPORT_H
#define MCXT_STRESS_SUPPORT_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler.h"

#define EXIT_SKIP 77

#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__);                                        \
            fprintf(stderr, __VA_ARGS__);                                                          \
            fputc('\n', stderr);                                                                   \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Any state will do as a seed. */
static inline size_t random_below(uint64_t *state, size_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    uint64_t mixed = (*state ^ *state >> 32) * UINT64_C(0x9E3779B97F4A7C15);
    return (size_t)(mixed >> 24) % limit;
}

static inline bool is_filled_with(const void *memory, size_t size, unsigned char byte)
{
    const unsigned char *bytes = memory;
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* The child's exit status.  A child that is killed fails the test. */
static inline int wait_for(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child, "fork: %s", strerror(errno));
    REQUIRE(WIFEXITED(status), "a child died: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}

#endif
