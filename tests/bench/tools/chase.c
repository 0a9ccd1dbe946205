/*
 * chase OBJECTS    build a heap, follow pointers through it, drop most of it, and print JSON
 *
 * Each read depends on the one before and lands anywhere in the heap, so nearly all of them miss
 * the TLB unless the heap is in huge pages.  The drop shows what those cost in memory kept.
 */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "argument.h"
#include "clock.h"
#include "proc.h"
#include "random.h"

/* 100 bytes on average. */
#define LEAST_SIZE 32
#define MOST_SIZE 168

/* A group takes about half of a huge page. */
#define GROUP_OBJECTS 10000
#define GROUPS_PER_SURVIVOR 32

#define SETTLING_TICKS 40
#define TICK_US 50000
#define TICK_OBJECTS 100

struct object {
    struct object *next; /* in one random cycle through them all */
    struct object *newer;
    uint64_t number;
};

_Static_assert(sizeof(struct object) <= LEAST_SIZE, "an object holds its links");

static uint64_t random_state, checksum;

/* Returns the oldest. */
static struct object *build(size_t count)
{
    struct object *oldest = NULL;
    struct object **link = &oldest;
    for (size_t i = 0; i < count; i++) {
        size_t size = LEAST_SIZE + random_below(&random_state, MOST_SIZE - LEAST_SIZE + 1);
        struct object *object = malloc(size);
        if (!object)
            errx(1, "out of memory");
        *object = (struct object){.next = object, .number = i};
        *link = object;
        link = &object->newer;
    }
    return oldest;
}

/* Sattolo's shuffle.  The index is not the allocator's, and has gone before RSS is read. */
static void link_at_random(struct object *oldest, size_t count)
{
    size_t bytes = count * sizeof(void *);
    struct object **index =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (index == MAP_FAILED)
        err(1, "mmap");
    index[0] = oldest;
    for (size_t i = 1; i < count; i++) {
        struct object *earlier = index[random_below(&random_state, i)];
        index[i] = index[i - 1]->newer;
        index[i]->next = earlier->next;
        earlier->next = index[i];
    }
    munmap((void *)index, bytes);
}

static void chase(const struct object *object, size_t reads)
{
    for (size_t i = 0; i < reads; i++) {
        checksum = checksum * 31 + object->number;
        object = object->next;
    }
}

/* Frees all but the first of every `period` groups, or all if that is 0.  Returns those left. */
static struct object *drop(struct object *object, size_t period)
{
    struct object *survivors = NULL;
    while (object) {
        struct object *newer = object->newer;
        if (period && object->number / GROUP_OBJECTS % period == 0) {
            object->next = survivors;
            survivors = object;
        } else {
            free(object);
        }
        object = newer;
    }
    return survivors;
}

/* Light traffic, as between a service's bursts: most allocators return memory only in a call. */
static void settle(void)
{
    for (int tick = 0; tick < SETTLING_TICKS; tick++) {
        drop(build(TICK_OBJECTS), 0);
        usleep(TICK_US);
    }
}

static void print_memory(const char *moment)
{
    printf("\"%s_kib\": %ld, \"%s_huge_kib\": %ld, ", moment,
           proc_field(getpid(), "smaps_rollup", "Rss:"), moment,
           proc_field(getpid(), "smaps_rollup", "AnonHugePages:"));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: chase OBJECTS");
    size_t count = number_between(argv[1], 2, UINT32_MAX);
    size_t reads = count / 2;

    double start = seconds_now();
    struct object *oldest = build(count);
    printf("{\"build_s\": %.6f, ", seconds_now() - start);

    link_at_random(oldest, count);
    start = seconds_now();
    chase(oldest, reads);
    printf("\"read_ns\": %.3f, ", (seconds_now() - start) * 1e9 / (double)reads);
    print_memory("built");

    const struct object *survivors = drop(oldest, GROUPS_PER_SURVIVOR);
    settle();
    print_memory("settled");
    for (; survivors; survivors = survivors->next)
        checksum += survivors->number;
    printf("\"checksum\": \"%016" PRIx64 "\"}\n", checksum);
    return 0;
}
