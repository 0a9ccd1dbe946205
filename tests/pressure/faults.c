/* Pages that will be needed again stay resident, and pages that are never used do not become so. */
#include "support.h"

/* A cache of steady size replaces random entries, so each hole is wanted again at once. */
static void replace_buffers(size_t steps)
{
    static void *buffers[3200];
    static size_t filled_count;
    while (steps-- > 0) {
        size_t i =
            filled_count < COUNT(buffers) ? filled_count++ : random_between(0, COUNT(buffers) - 1);
        free(buffers[i]);
        buffers[i] = filled(random_between(64 * KIB, 128 * KIB - 1), 1);
    }
}

CASE(medium_churn_faults, GLIBC | AUTO)
{
    const size_t steps = 40000;
    replace_buffers(23200);
    size_t before = page_faults();
    replace_buffers(steps);
    expect_at_most(page_faults() - before, steps, "faults");
}

static void choose_sizes(size_t *sizes, size_t count, size_t least, size_t most, size_t unit)
{
    for (size_t i = 0; i < count; i++)
        sizes[i] = random_between(least / unit, most / unit) * unit;
}

/* Five requests a second each need the same ten buffers, about 750 pages of 4 KiB. */
CASE(paced_requests, AUTO)
{
    const size_t warming = 8, counted = 12;
    size_t sizes[10], before = 0;
    void *buffers[COUNT(sizes)];
    choose_sizes(sizes, COUNT(sizes), 96 * KIB, 512 * KIB, 1);
    for (size_t request = 0; request < warming + counted; request++) {
        if (request == warming)
            before = page_faults();
        for (size_t i = 0; i < COUNT(sizes); i++)
            buffers[i] = filled(sizes[i], 1);
        free_all(buffers, COUNT(buffers));
        usleep(200 * 1000);
    }
    expect_at_most((page_faults() - before) / counted, 75, "faults for each request");
}

/* A query engine decodes batch after batch with no pause.  Each is about 96 MiB of columns. */
CASE(scan_batches, AUTO)
{
    const size_t warming = 3, counted = 7;
    size_t sizes[64], before = 0, bytes = 0;
    void *columns[COUNT(sizes)];
    choose_sizes(sizes, COUNT(sizes), 64 * KIB, 3 * MIB - 64 * KIB, 64 * KIB);
    for (size_t batch = 0; batch < warming + counted; batch++) {
        if (batch == warming) {
            before = page_faults();
            bytes = 0;
        }
        for (size_t i = 0; i < COUNT(sizes); i++) {
            columns[i] = aligned_alloc(64, sizes[i]);
            require(columns[i]);
            memset(columns[i], 1, sizes[i]);
            bytes += sizes[i];
        }
        free_all(columns, COUNT(columns));
    }
    expect_at_most((page_faults() - before) * page_size() * 100 / bytes, 10, "% of pages faulted");
}

#define LARGEST_TENSOR (6 * MIB)

static size_t absent_bytes(void *start, size_t size)
{
    unsigned char is_resident[LARGEST_TENSOR / (4 * KIB)];
    size_t absent = 0;
    require(mincore(start, size, is_resident) == 0);
    for (size_t page = 0; page < size / page_size(); page++)
        absent += is_resident[page] & 1 ? 0 : page_size();
    return absent;
}

/* Returns the percentage of their pages that were not resident: huge pages hide that from faults.
 */
static size_t cycle_tensors(int steps)
{
    static const size_t sizes[] = {2 * MIB, LARGEST_TENSOR, 4 * MIB, 4 * MIB};
    size_t absent = 0, bytes = 0;
    do {
        void *tensors[COUNT(sizes)];
        for (size_t i = 0; i < COUNT(sizes); i++) {
            require(posix_memalign(&tensors[i], 2 * MIB, sizes[i]) == 0);
            madvise(tensors[i], sizes[i], MADV_HUGEPAGE);
            absent += absent_bytes(tensors[i], sizes[i]);
            bytes += sizes[i];
            memset(tensors[i], 1, sizes[i]);
        }
        free_all(tensors, COUNT(tensors));
    } while (--steps > 0);
    return absent * 100 / bytes;
}

/* A tensor library aligns its buffers to a huge page, and makes the same four at each step. */
CASE(huge_aligned_tensors, AUTO)
{
    cycle_tensors(20);
    expect_at_most(cycle_tensors(100), 10, "% of pages were new");
}

/* Fresh pages are zero already, so calloc() need not touch them. */
CASE(sparse_calloc_128k, AUTO)
{
    for (int i = 0; i < 4000; i++) {
        void **table = calloc(128 * KIB, 1);
        require(table);
        table[7] = table;
    }
    expect_resident_at_most(64 * MIB);
}
