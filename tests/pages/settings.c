/* How the variables for pages show in a program's RSS and faults. */
#include "../pressure/support.h"

#define BURST (64 * MIB)
#define OBJECT 1000

static void *objects[BURST / OBJECT];

static void burst(void)
{
    fill_all(objects, COUNT(objects), OBJECT);
    free_all(objects, COUNT(objects));
}

static void call_now_and_then(int ms)
{
    for (; ms > 0; ms -= 20) {
        free(filled(64, 1));
        usleep(20 * 1000);
    }
}

static void expect_burst_to_last(void)
{
    burst();
    call_now_and_then(1600);
    require(resident_bytes() > BURST * 9 / 10);
}

CASE(a_decay_of_zero_keeps_no_page_of_a_loop, AUTO, "MCXT_DECAY=0")
{
    for (int round = 0; round < 4; round++)
        burst();
    expect_resident_at_most(6 * MIB);
}

CASE(a_decay_time_keeps_a_first_burst_for_that_long, AUTO, "MCXT_DECAY=1500ms")
{
    burst();
    require(resident_bytes() > BURST * 9 / 10);
    call_now_and_then(1800);
    expect_resident_at_most(6 * MIB);
}

CASE(a_decay_of_never_leaves_it_to_malloc_trim, AUTO, "MCXT_DECAY=never")
{
    expect_burst_to_last();
    malloc_trim(0);
    expect_resident_at_most(6 * MIB);
}

CASE(the_trim_threshold_variable_is_followed, GLIBC | AUTO, "MALLOC_TRIM_THRESHOLD_=134217728")
{
    expect_burst_to_last();
}

CASE(the_tunable_wins_over_the_variable, GLIBC | AUTO, "MALLOC_TRIM_THRESHOLD_=4096",
     "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.trim_threshold=0x8000000")
{
    expect_burst_to_last();
}

CASE(other_tunables_keep_nothing, AUTO, "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=0x2000000")
{
    burst();
    expect_resident_at_most(6 * MIB);
}

static size_t huge_bytes(void)
{
    return proc_bytes("/proc/self/smaps_rollup", "AnonHugePages:");
}

static size_t first_number_in(const char *path)
{
    char line[64] = "";
    FILE *file = fopen(path, "r");
    if (file && !fgets(line, sizeof line, file))
        line[0] = 0;
    if (file)
        fclose(file);
    return strtoul(line, NULL, 10);
}

static size_t partly_mapped_huge_pages(void)
{
    return first_number_in(
        "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped");
}

static void need_huge_pages(void)
{
    need_real_kernel("huge pages");
    char *probe = mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(probe, 8 * MIB, MADV_HUGEPAGE);
    probe[4 * MIB] = 1;
    if (huge_bytes() == 0)
        skip("the system gives no huge pages");
    munmap(probe, 8 * MIB);
}

CASE(huge_pages_back_a_dense_heap_and_are_split_when_it_thins, AUTO, "MCXT_HUGE_PAGES=1")
{
    need_huge_pages();
    size_t partly_mapped = partly_mapped_huge_pages();
    fill_all(objects, COUNT(objects), OBJECT);
    require(huge_bytes() > BURST / 2);
    for (size_t i = 0; i < COUNT(objects); i++)
        if (i % 500 != 0)
            free(objects[i]);
    expect_resident_at_most(8 * MIB);
    expect_at_most(partly_mapped_huge_pages(), partly_mapped + 8, "huge pages are partly mapped");
}

CASE(huge_pages_back_a_large_chunk, AUTO, "MCXT_HUGE_PAGES=1")
{
    need_huge_pages();
    void *chunk = filled(BURST, 1);
    require(huge_bytes() > BURST / 2);
    free(chunk);
}

CASE(a_small_heap_gets_no_huge_pages, AUTO, "MCXT_HUGE_PAGES=1")
{
    need_huge_pages();
    fill_all(objects, 8 * MIB / OBJECT, OBJECT);
    require(huge_bytes() == 0);
}
