/*
 * Run under `ulimit -v` or `ulimit -d`.  Takes all the memory there is in one size after
 * another: what one size has freed must serve the next.
 */
#include <malloc.h>
#include <sys/resource.h>

#include "support.h"

#define KEEPSAKE_SIZE 3000
#define KEEPSAKE_BYTE 0x5A

struct link {
    struct link *next;
};

static size_t memory_limit(void)
{
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    size_t limit = min_size(space.rlim_cur, data.rlim_cur);
    REQUIRE(limit != RLIM_INFINITY, "this needs ulimit -v or ulimit -d");
    return limit;
}

static void expect_refusals(void *keepsake, size_t size)
{
    void *memory = NULL;
    errno = 0;
    REQUIRE(!realloc(keepsake, size) && errno == ENOMEM, "realloc was not refused");
    errno = 0;
    REQUIRE(!calloc(1, size) && errno == ENOMEM, "calloc was not refused");
    REQUIRE(posix_memalign(&memory, 64, size) == ENOMEM, "posix_memalign was not refused");
}

static void exhaust(size_t size, size_t alignment, void *keepsake)
{
    struct link *all = NULL, *link;
    size_t total = 0;
    for (errno = 0; (link = memalign(alignment, size)); errno = 0) {
        link->next = all;
        all = link;
        total += size;
    }
    REQUIRE(errno == ENOMEM, "NULL came with errno %d", errno);
    REQUIRE(total >= memory_limit() / 2, "got only %zu KiB in chunks of %zu bytes", total / KIB,
            size);
    expect_refusals(keepsake, memory_limit() * 3 / 4);
    REQUIRE(is_filled_with(keepsake, KEEPSAKE_SIZE, KEEPSAKE_BYTE), "a failed realloc did harm");
    for (; all; all = link) {
        link = all->next;
        free(all);
    }
}

int main(void)
{
    static const struct {
        size_t size, alignment;
    } rounds[] = {{200, 16},       {3 * MIB, 16}, {5000, 16},   {64 * KIB, 8 * KIB},
                  {300 * KIB, 16}, {1000, 64},    {2 * MIB, 16}};
    void *keepsake = malloc(KEEPSAKE_SIZE);
    REQUIRE(keepsake, "no memory at all");
    memset(keepsake, KEEPSAKE_BYTE, KEEPSAKE_SIZE);
    for (size_t i = 0; i < COUNT_OF(rounds); i++)
        exhaust(rounds[i].size, rounds[i].alignment, keepsake);
    free(keepsake);
    return 0;
}
