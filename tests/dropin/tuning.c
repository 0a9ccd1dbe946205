/* The calls that tune the heap or ask about it, and the variables of other allocators. */
#include <gnu/lib-names.h>
#include <limits.h>

#include "cases.h"

/* Freed blocks wait in quarantine under MCXT_CHECK, where they still count as in use. */
#define EXACT (ALWAYS & ~CHECKED)

static void *blocks[32 * KIB];

static size_t in_use(void)
{
    struct mallinfo2 info = mallinfo2();
    require(info.arena == info.uordblks + info.fordblks);
    return info.uordblks + info.hblkhd;
}

static void expect_in_use(size_t least, size_t most)
{
    size_t bytes = in_use();
    expect(bytes >= least && bytes <= most, "%zu bytes in use, not %zu to %zu", bytes, least, most);
}

CASE(trim_releases_a_burst, ALWAYS)
{
    size_t before = resident_bytes();
    fill_all(blocks, COUNT(blocks), 1000);
    free_all(blocks, COUNT(blocks) - 1);
    malloc_trim(0);
    expect_resident_below(before + 8 * MIB);
}

CASE(trim_says_whether_it_released, EXACT & ~JEMALLOC)
{
    if (running_under(GLIBC | SYSTEM))
        need_real_kernel("a brk() that returns memory");
    require(mallopt(M_TRIM_THRESHOLD, 256 * MIB) == 1);
    fill_all(blocks, 8 * KIB, 1000);
    free_all(blocks, 8 * KIB);
    size_t kept = resident_bytes();
    require(kept > 7 * MIB && mallinfo2().keepcost > 0);
    require(malloc_trim(0) == 1);
    expect_resident_below(kept - 6 * MIB);
    require(running_under(GLIBC | SYSTEM) || malloc_trim(0) == 0);
}

static void *churn_and_ask(void *unused)
{
    for (unsigned round = 0; round < 30; round++) {
        churn(round, 100);
        malloc_trim(0);
        in_use();
    }
    return unused;
}

CASE(trim_and_mallinfo_beside_busy_threads, ALWAYS)
{
    pthread_t others[] = {spawn(churn_and_ask, NULL), spawn(churn_and_ask, NULL)};
    churn_and_ask(NULL);
    join(others[0]);
    join(others[1]);
}

CASE(mallinfo2_follows_the_heap, EXACT)
{
    for (size_t size = 256; size <= 4 * MIB; size *= 4) {
        size_t before = in_use(), total = 8 * MIB;
        fill_all(blocks, total / size, size);
        expect_in_use(before + total - MIB / 4, before + total + total / 4);
        free_all(blocks, total / size);
        expect_in_use(0, before + MIB / 2);
    }
}

static void *fill_4_mib(void *unused)
{
    fill_all(blocks, 4 * KIB, KIB);
    return unused;
}

CASE(mallinfo2_covers_other_threads, EXACT)
{
    join(spawn(fill_4_mib, NULL));
    expect_in_use(4 * MIB, 5 * MIB);
    free_all(blocks, 4 * KIB);
    expect_in_use(0, MIB);
}

CASE(mallinfo_agrees_with_mallinfo2, ALWAYS)
{
    mallinfo2(); /* Before glibc 2.33 this calls dlsym(), which may allocate the first time. */
    fill_4_mib(NULL);
    blocks[0] = malloc(40 * MIB);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    struct mallinfo old = mallinfo();
    struct mallinfo2 new = mallinfo2();
    require((size_t)old.arena == new.arena && (size_t)old.uordblks == new.uordblks);
    require((size_t)old.fordblks == new.fordblks && (size_t)old.keepcost == new.keepcost);
    require((size_t)old.hblks == new.hblks && (size_t)old.hblkhd == new.hblkhd);
    require(running_under(JEMALLOC) || (new.hblks == 1 && new.hblkhd >= 40 * MIB));
}

static size_t number_after(const char *text, const char *label)
{
    const char *place = text ? strstr(text, label) : NULL;
    expect(place, "no \"%s\" in the output", label);
    return strtoul(place + strlen(label), NULL, 10);
}

CASE(malloc_stats_prints_the_totals, ALWAYS)
{
    char text[4096] = "";
    int capture = memfd_create("stderr", 0);
    require(dup2(capture, STDERR_FILENO) >= 0);
    fill_4_mib(NULL);
    malloc_stats();
    require(pread(capture, text, sizeof text - 1, 0) > 0 && strncmp(text, "Arena 0:\n", 9) == 0);
    const char *totals = strstr(text, "Total (incl. mmap):\n");
    size_t used = number_after(totals, "in use bytes     =");
    require(used >= 4 * MIB && used < 6 * MIB);
    require(number_after(totals, "system bytes     =") >= used);
}

CASE(malloc_info_writes_xml, ALWAYS)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length); /* Writing to it allocates. */
    fill_4_mib(NULL);
    require(malloc_info(1, stream) != 0 && fflush(stream) == 0 && length == 0);
    require(malloc_info(0, stream) == 0 && fclose(stream) == 0);
    require(strstr(text, "<malloc version=\"1\">\n") == text);
    require(strcmp(text + length - strlen("</malloc>\n"), "</malloc>\n") == 0);
    const char *totals = strstr(text, "</heap>");
    size_t current = number_after(totals, "<system type=\"current\" size=\"");
    require(current >= 4 * MIB && current < 16 * MIB);
    require(number_after(totals, "<system type=\"max\" size=\"") >= current);
}

CASE(mallopt_accepts_what_glibc_does, ALWAYS)
{
    static const int settings[][2] = {
        {M_MXFAST, 0},   {M_TRIM_THRESHOLD, -1}, {M_TOP_PAD, 1 << 20}, {M_MMAP_THRESHOLD, 4096},
        {M_MMAP_MAX, 0}, {M_CHECK_ACTION, 3},    {M_ARENA_TEST, 1},    {M_ARENA_MAX, 1},
    };
    for (size_t i = 0; i < COUNT(settings); i++) {
        expect(mallopt(settings[i][0], settings[i][1]) == 1, "%d was refused", settings[i][0]);
        churn(i, 200);
    }
}

/* The limits differ between releases, so the one that is running is asked. */
CASE(mallopt_refuses_what_glibc_does, ALWAYS)
{
    static const int values[] = {-1, 0, 160, 161, 32 << 20, (32 << 20) + 1, INT_MAX};
    __typeof__(mallopt) *glibc_mallopt = find_symbol(dlopen(LIBC_SO, RTLD_NOW), "mallopt");
    for (int parameter = M_ARENA_MAX - 1; parameter <= M_KEEP; parameter++)
        for (size_t i = 0; i < COUNT(values); i++)
            expect(mallopt(parameter, values[i]) == glibc_mallopt(parameter, values[i]),
                   "the verdicts on %d for %d differ", values[i], parameter);
}

/* glibc skips blocks from its thread cache, so these are too large for that. */
static void expect_perturbed(int byte)
{
    for (size_t size = 2 * KIB; size < MIB; size *= 4) {
        void *block = malloc(size), *zeroed = calloc(1, size);
        require(holds(block, size, ~byte) && holds(zeroed, size, 0));
        free(block);
        free(zeroed);
    }
}

CASE(mallopt_perturbs, EXACT)
{
    churn(1, 2000);
    require(mallopt(M_PERTURB, 0x5a) == 1);
    expect_perturbed(0x5a);
    churn(2, 500);
}

CASE(leftover_variables_do_no_harm, ALWAYS,
     "MALLOC_CONF=background_thread:true,stats_print:true,abort_conf:true,no_such_option:1",
     "MALLOC_ARENA_MAX=1", "MALLOC_TRIM_THRESHOLD_=0", "MALLOC_PERTURB_=165", "MALLOC_CHECK_=3",
     "GLIBC_TUNABLES=glibc.malloc.tcache_count=0")
{
    churn(1, 1000);
    free(memalign(64 * KIB, 100));
    require(holds(calloc(1, 5000), 5000, 0));
    need_real_kernel("a process with one thread");
    require(count_threads() == 1);
}
