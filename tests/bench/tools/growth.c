/*
 * growth each OBJECTS    time every call, and print each phase's p99.99 and maximum as JSON
 * growth mean OBJECTS    read the clock only between phases, and print their mean time for a call
 *
 * A heap grows to OBJECTS live objects, drops, grows again and then turns over.  Work that an
 * allocator puts off, or that grows with the heap, shows here and not in a short pattern.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "argument.h"
#include "clock.h"
#include "histogram.h"
#include "random.h"

/* A prime above any number of objects, so that its multiples visit every slot once. */
#define SCATTERING_PRIME 2654435761U

static struct {
    uint64_t **slots;
    size_t count;
    uint64_t random, checksum;
} heap;

static bool times_each_call;
static uint64_t calls;
static struct histogram durations;

static inline uint64_t call_begin(void)
{
    calls++;
    return times_each_call ? nanoseconds_now() : 0;
}

static inline void call_end(uint64_t start)
{
    if (times_each_call)
        histogram_add(&durations, nanoseconds_now() - start);
}

/* 16 to 64 bytes, so that 100 million fit in 6 GB. */
static void fill_slot(size_t slot)
{
    size_t size = 16 + random_below(&heap.random, 49);
    uint64_t start = call_begin();
    uint64_t *object = malloc(size);
    call_end(start);
    if (!object)
        errx(1, "out of memory");
    *object = slot;
    heap.slots[slot] = object;
}

static void empty_slot(size_t slot)
{
    uint64_t *object = heap.slots[slot];
    heap.slots[slot] = NULL;
    heap.checksum += *object;
    uint64_t start = call_begin();
    free(object);
    call_end(start);
}

static void grow(void)
{
    for (size_t slot = 0; slot < heap.count; slot++)
        if (!heap.slots[slot])
            fill_slot(slot);
}

/* The older half dies, which empties pages.  A tenth of the newer half stays, which leaves holes.
 */
static void drop(void)
{
    for (uint64_t i = 0; i < heap.count; i++) {
        size_t slot = i * SCATTERING_PRIME % heap.count;
        if (slot < heap.count / 2 || random_below(&heap.random, 10) != 0)
            empty_slot(slot);
    }
}

static void turn_over(void)
{
    for (size_t i = 0; i < heap.count / 4; i++) {
        size_t slot = random_below(&heap.random, heap.count);
        empty_slot(slot);
        fill_slot(slot);
    }
}

static void run_phase(const char *name, void (*phase)(void))
{
    memset(&durations, 0, sizeof durations);
    calls = 0;
    uint64_t start = nanoseconds_now();
    phase();
    uint64_t elapsed = nanoseconds_now() - start;
    if (times_each_call)
        printf("\"%s_tail_ns\": %" PRIu64 ", \"%s_max_ns\": %" PRIu64 ", ", name,
               histogram_tail(&durations, 10000), name, durations.highest);
    else
        printf("\"%s_mean_ns\": %.3f, ", name, (double)elapsed / (double)calls);
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "each") != 0 && strcmp(argv[1], "mean") != 0))
        errx(2, "usage: growth each|mean OBJECTS");
    times_each_call = strcmp(argv[1], "each") == 0;
    heap.count = number_between(argv[2], 4, SCATTERING_PRIME - 1);

    /* The slots are not the allocator's, and their page faults are not its cost. */
    heap.slots = mmap(NULL, heap.count * sizeof(void *), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (heap.slots == MAP_FAILED)
        err(1, "mmap");

    printf("{");
    run_phase("grow", grow);
    run_phase("drop", drop);
    run_phase("regrow", grow);
    run_phase("turnover", turn_over);
    printf("\"checksum\": \"%016" PRIx64 "\"}\n", heap.checksum);
    return 0;
}
