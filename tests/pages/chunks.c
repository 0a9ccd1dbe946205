/* What large, aligned and zeroed chunks cost. */
#include <sys/prctl.h>
#include <time.h>

#include "../pressure/support.h"

CASE(large_chunks_of_one_size_start_on_many_lines, CONTEXTS)
{
    static const size_t sizes[] = {128 * KIB + 1, 256 * KIB, MIB - 16, 4 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        uint64_t lines = 0;
        for (int chunk = 0; chunk < 32; chunk++)
            lines |= (uint64_t)1 << (uintptr_t)filled(sizes[i], 1) / 64 % 64;
        require(__builtin_popcountll(lines) >= 16);
    }
}

CASE(a_small_chunk_with_a_large_alignment_takes_few_pages, AUTO)
{
    for (size_t alignment = 8 * KIB; alignment <= 2 * MIB; alignment *= 4) {
        size_t before = resident_bytes();
        for (int i = 0; i < 1000; i++) {
            char *chunk = memalign(alignment, 64);
            require(is_aligned(chunk, alignment));
            *chunk = 1;
        }
        size_t pages = alignment < MIB ? 2 : 3; /* what glibc takes */
        expect_at_most(resident_bytes() - before, 1000 * pages * page_size(), "bytes");
    }
}

CASE(recycled_tables_stay_untouched, AUTO)
{
    static const size_t sizes[] = {48 * KIB, 128 * KIB, 600 * KIB, 5 * MIB, 40 * MIB};
    static char *tables[128 * MIB / (48 * KIB)];
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i], count = 128 * MIB / size, before = resident_bytes();
        for (int round = 0; round < 5; round++) {
            for (size_t table = 0; table < count; table++) {
                tables[table] = calloc(size, 1);
                require(tables[table][size / 2] == 0);
                tables[table][size / 2] = 1;
            }
            expect_resident_at_most(before + 2 * MIB + 4 * count * page_size());
            free_all((void **)tables, count);
        }
        malloc_trim(0);
    }
}

CASE(calloc_clears_whatever_was_written, CONTEXTS, "MCXT_DECAY=never")
{
    for (int round = 0; round < 300; round++) {
        size_t size = random_between(KIB, round % 60 ? 300 * KIB : 40 * MIB);
        char *chunk = calloc(size, 1);
        require(holds(chunk, size, 0));
        for (int i = 0; i < 6; i++)
            chunk[random_between(0, size - 1)] = 1;
        chunk[0] = chunk[size - 1] = 1;
        if (round % 7)
            free(chunk);
        if (round % 31 == 0)
            malloc_trim(0);
    }
}

/* The survivors keep every block, so its holes are all that is cycled through. */
CASE(holes_that_keep_being_filled_stay_resident, AUTO)
{
    static void *objects[40000];
    fill_all(objects, COUNT(objects), 1000);
    size_t before = 0;
    for (int round = 0; round < 10; round++) {
        before = round == 5 ? page_faults() : before;
        for (size_t i = 0; i < COUNT(objects); i++)
            if (i % 32)
                free(objects[i]);
        usleep(100 * 1000);
        for (size_t i = 0; i < COUNT(objects); i++)
            if (i % 32)
                objects[i] = filled(1000, 1);
    }
    expect_at_most((page_faults() - before) / 5, COUNT(objects) / 4 / 20, "faults for each round");
}

/* Too few for any block to count its empty pages at once. */
CASE(pages_that_few_frees_have_emptied_go_in_time, AUTO)
{
    static void *objects[8000];
    fill_all(objects, COUNT(objects), 16000);
    size_t before = resident_bytes();
    for (size_t i = 0; i < COUNT(objects); i += 6)
        free(objects[i]);
    for (int call = 0; call < 100; call++) {
        free(filled(64, 1));
        usleep(20 * 1000);
    }
    expect_resident_at_most(before - COUNT(objects) / 6 * 2 * 4096);
}

static uint64_t cpu_ns_to_trim(int times)
{
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    while (times-- > 0) {
        free(filled(100, 1));
        malloc_trim(0);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (uint64_t)((end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec);
}

/* Looking at every block would make it a hundred times slower. */
CASE(a_trim_does_not_look_at_the_whole_heap, AUTO)
{
    static void *objects[MIB];
    uint64_t when_small = cpu_ns_to_trim(1000);
    fill_all(objects, COUNT(objects), 200);
    for (size_t i = 0; i < COUNT(objects); i += 4)
        free(objects[i]);
    malloc_trim(0);
    expect_at_most(cpu_ns_to_trim(1000), 20 * when_small, "ns");
}
