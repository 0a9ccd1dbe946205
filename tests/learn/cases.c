/* What `auto` learns from one burst, and does about it in the next. */
#include <signal.h>
#include <sys/wait.h>

#include "../pressure/support.h"

#define RECORDS 32000
#define PARTS 12
#define ONE_IN 16

/* Each of twelve sites makes one part of a record. */
static const size_t part_sizes[PARTS] = {32, 48, 48, 64, 64, 80, 96, 112, 128, 160, 176, 192};
#define RECORD_BYTES 1200
#define BURST_BYTES ((size_t)RECORDS * RECORD_BYTES)

#define SITE(n)                                                                                    \
    static __attribute__((noinline)) void *site_##n(size_t size)                                   \
    {                                                                                              \
        void *chunk = malloc(size);                                                                \
        __asm__ volatile("" : : "r"(chunk), "i"(n));                                               \
        return chunk;                                                                              \
    }
#define EACH_SITE(DO)                                                                              \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12)
#define NAME(n) site_##n,

EACH_SITE(SITE)
static void *(*const sites[])(size_t) = {EACH_SITE(NAME)};
#define OTHER_SITE PARTS

struct record {
    char *parts[PARTS];
};

/* A burst's survivors stay until the end of the next. */
static struct record generations[2][RECORDS];
static struct record *records = generations[0];
static unsigned bursts;
static size_t baseline, threads = 1;

typedef bool survival(size_t record, size_t part);

static bool is_lucky(size_t number)
{
    uint64_t hash = (number + bursts * UINT64_C(1000003)) * UINT64_C(0x9E3779B97F4A7C15);
    return ((hash ^ hash >> 31) * UINT64_C(0xD6E8FEB86659FD93) >> 32) % ONE_IN == 0;
}

static bool in_groups(size_t record, size_t part)
{
    (void)part;
    return is_lucky(record);
}

static bool one_by_one(size_t record, size_t part)
{
    return is_lucky(record * PARTS + part);
}

static int filling(size_t record, size_t part)
{
    return (int)((record * PARTS + part) % 251);
}

/* If this is not 0, each part comes from one of as many sites. */
static size_t sites_per_part;

static void *make_share(void *first)
{
    for (size_t i = (size_t)first; i < RECORDS; i += threads) {
        for (size_t part = 0; part < PARTS; part++) {
            records[i].parts[part] =
                sites_per_part ? malloc_at_site(i % sites_per_part * PARTS + part, part_sizes[part])
                               : sites[part](part_sizes[part]);
            memset(records[i].parts[part], filling(i, part), part_sizes[part]);
            if (part % 4 == 0)
                free(sites[OTHER_SITE](part_sizes[part]));
        }
    }
    return NULL;
}

/* A site is four frames, so these keep it the same whoever asks for a burst. */
static __attribute__((noinline)) void make_alone(void)
{
    void *(*volatile make)(void *) = make_share;
    require(make(NULL) == NULL);
}

static __attribute__((noinline)) void grow(void)
{
    pthread_t others[8] = {0};
    if (bursts++ == 0) {
        memset(generations, 0, sizeof generations);
        baseline = resident_bytes();
    }
    records = generations[bursts % 2];
    for (size_t i = 0; i < threads; i++)
        others[i] = threads > 1 ? spawn(make_share, (void *)i) : 0;
    for (size_t i = 0; threads > 1 && i < threads; i++)
        join(others[i]);
    if (threads == 1)
        make_alone();
    require(records[RECORDS - 1].parts[0]);
}

static void drop_from(struct record *from, survival *survives)
{
    for (size_t i = 0; i < RECORDS; i++) {
        for (size_t part = 0; part < PARTS; part++) {
            char **chunk = &from[i].parts[part];
            if (!*chunk || (survives && survives(i, part)))
                continue;
            require(holds(*chunk, part_sizes[part], filling(i, part)));
            require(malloc_usable_size(*chunk) >= part_sizes[part]);
            free(*chunk);
            *chunk = NULL;
        }
    }
}

static void light_traffic(unsigned milliseconds)
{
    for (unsigned i = 0; i < milliseconds / 25; i++) {
        usleep(25000);
        for (int call = 0; call < 100; call++)
            free(filled(24, 0));
    }
}

static void drop(survival *survives)
{
    drop_from(records, survives);
    drop_from(generations[(bursts + 1) % 2], NULL);
    light_traffic(500);
}

static size_t above_baseline(void)
{
    return resident_bytes() - baseline;
}

/* Returns the RSS once it has settled. */
static size_t burst(survival *survives)
{
    grow();
    drop(survives);
    malloc_trim(0);
    return above_baseline();
}

/* Of the records, how many have this part right after the one before. */
static size_t percent_side_by_side(size_t part)
{
    size_t count = 0, padding = running_under(CHECKED) ? 64 : 0;
    for (size_t i = 0; i < RECORDS; i++) {
        const char *before = records[i].parts[part - 1];
        count +=
            (uintptr_t)records[i].parts[part] - (uintptr_t)before <= part_sizes[part - 1] + padding;
    }
    return 100 * count / RECORDS;
}

static void expect_lower_bursts(void)
{
    grow();
    size_t first_peak = above_baseline();
    drop(in_groups);
    malloc_trim(0);
    size_t first = above_baseline();
    require(first > BURST_BYTES / 2);

    grow();
    expect(above_baseline() < first_peak + first_peak / ONE_IN + first_peak / 20,
           "the peak rose from %zu to %zu KiB", first_peak / KIB, above_baseline() / KIB);
    drop(in_groups);
    size_t third = burst(in_groups);
    expect(third < first / 2, "it settled at %zu KiB, and then at %zu", first / KIB, third / KIB);
}

CASE(groups_pin_less_by_the_third_burst, AUTO | RULED | LIVE)
{
    expect_lower_bursts();
}

CASE(so_do_those_of_several_threads, AUTO)
{
    threads = 4;
    expect_lower_bursts();
}

CASE(so_do_those_of_a_process_with_a_background_thread, AUTO, "MCXT_BACKGROUND=1")
{
    threads = 4;
    expect_lower_bursts();
}

CASE(the_members_of_a_group_may_all_be_rare, AUTO)
{
    sites_per_part = 31;
    burst(in_groups);
    burst(in_groups);
    grow();
    expect(percent_side_by_side(5) > 50, "%zu%% lie side by side", percent_side_by_side(5));
}

CASE(checking_finds_no_fault_in_the_cohort, CHECKED)
{
    burst(in_groups);
    grow();
    require(percent_side_by_side(5) > 60);
    drop(in_groups);
}

CASE(chunks_that_survive_one_by_one_stay_apart, AUTO)
{
    burst(one_by_one);
    grow();
    for (size_t part = 5; part < PARTS; part++)
        expect(percent_side_by_side(part) < 2, "part %zu", part);
}

static bool in_groups_but_for_two_sites(size_t record, size_t part)
{
    return part == 3 || (part != 7 && is_lucky(record));
}

CASE(sites_that_always_or_never_survive_stay_out, AUTO)
{
    burst(in_groups_but_for_two_sites);
    grow();
    for (size_t part = 1; part < PARTS; part++) {
        bool has_stranger = part == 3 || part == 4 || part == 7 || part == 8;
        size_t percent = percent_side_by_side(part);
        expect(has_stranger ? percent < 2 : percent > 60, "%zu%% of part %zu", percent, part);
    }
}

static bool by_site(size_t record, size_t part)
{
    (void)record;
    return part == 0;
}

CASE(a_lesson_that_has_become_wrong_is_unlearned, AUTO)
{
    burst(in_groups);
    size_t wrong = burst(by_site);
    require(wrong > BURST_BYTES / 2);
    burst(by_site);
    size_t mended = burst(by_site);
    expect(mended < BURST_BYTES / 6, "it settled at %zu KiB, and then at %zu", wrong / KIB,
           mended / KIB);
}

/* So few that only one or two rows of samples meet them. */
static bool in_very_few_groups(size_t record, size_t part)
{
    (void)part;
    return record - RECORDS / 2 < 160 * KIB / RECORD_BYTES;
}

static bool in_two_fifths(size_t record, size_t part)
{
    return record % 5 < 2 || in_very_few_groups(record, part);
}

static bool next_burst_is_side_by_side(void)
{
    grow();
    return percent_side_by_side(5) > 60;
}

CASE(very_few_groups_teach_no_lesson, AUTO)
{
    burst(in_very_few_groups);
    require(!next_burst_is_side_by_side());
}

CASE(nor_do_they_undo_one, AUTO)
{
    burst(in_groups);
    burst(in_very_few_groups);
    require(next_burst_is_side_by_side());
}

CASE(even_if_the_drop_was_judged_half_way, AUTO)
{
    burst(in_groups);
    grow();
    drop(in_two_fifths);
    drop(in_very_few_groups);
    require(next_burst_is_side_by_side());
}

CASE(a_drop_with_no_survivors_does, AUTO)
{
    burst(in_groups);
    burst(NULL);
    require(!next_burst_is_side_by_side());
}

CASE(two_kinds_of_burst_in_turn_do_not_mislead_it_each_time, AUTO)
{
    unsigned misled = 0;
    for (int turn = 0; turn < 4; turn++) {
        burst(in_groups);
        grow();
        misled += percent_side_by_side(5) > 60;
        drop(by_site);
    }
    expect(misled == 2, "%u times in four", misled);
}

CASE(another_kind_of_burst_fills_the_holes_of_the_cohort, AUTO)
{
    static void *chunks[BURST_BYTES / 2 / 208];
    memset(chunks, 0, sizeof chunks);
    burst(in_groups);
    size_t holes = burst(in_groups) - BURST_BYTES / ONE_IN;
    size_t before = above_baseline();
    fill_all(chunks, COUNT(chunks), 208);
    size_t growth = above_baseline() - before;
    expect(growth < BURST_BYTES / 2 - holes / 3, "it grew by %zu KiB beside %zu of holes",
           growth / KIB, holes / KIB);
    free_all(chunks, COUNT(chunks));
    drop_from(records, NULL);
}

CASE(calloc_and_realloc_work_in_the_cohort, AUTO)
{
    burst(in_groups);
    grow();
    require(percent_side_by_side(1) > 60);
    for (size_t i = 0; i < RECORDS; i++) {
        size_t part = i % PARTS, size = part_sizes[part];
        char *grown = realloc(records[i].parts[part], 3 * size), *zeroed = calloc(1, size);
        require(holds(grown, size, filling(i, part)) && holds(zeroed, size, 0));
        records[i].parts[part] = grown;
        free(zeroed);
    }
    drop(in_groups);
}

static void burst_twice(void)
{
    burst(in_groups);
    grow();
    require(percent_side_by_side(1) > 60);
}

CASE(a_child_keeps_the_lesson, AUTO)
{
    burst(in_groups);
    grow();
    run_in_child(burst_twice);
    drop(in_groups);
}

static bool aborts(void (*misuse)(void *), void *pointer)
{
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        misuse(pointer);
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void (*volatile unseen_free)(void *) = free;

static void free_twice(void *pointer)
{
    unseen_free(pointer);
    unseen_free(pointer);
}

static void free_twice_with_a_flush(void *pointer)
{
    unseen_free(pointer);
    malloc_trim(0);
    unseen_free(pointer);
}

CASE(misuse_is_caught_in_the_cohort_and_in_blocks_that_it_took_over, AUTO)
{
    burst_twice();
    const struct record *old = generations[(bursts + 1) % 2] + RECORDS / 2;
    while (!old->parts[5])
        old++;
    char *chunks[] = {old->parts[5], records[RECORDS / 2].parts[5]};
    for (size_t i = 0; i < COUNT(chunks); i++) {
        expect(aborts(free_twice, chunks[i]), "chunk %zu", i);
        expect(aborts(free_twice_with_a_flush, chunks[i]), "chunk %zu", i);
        expect(aborts(unseen_free, chunks[i] + 16), "chunk %zu", i);
    }
    expect(aborts(unseen_free, records[RECORDS - 1].parts[PARTS - 1] + part_sizes[PARTS - 1]),
           "what follows the newest chunk");
}

static void resize_a_little(void *pointer)
{
    require(realloc(pointer, 40) != NULL);
}

/* Nobody knows which pages have samples, so one pointer into each of many pages is tried. */
CASE(a_misaligned_pointer_is_caught_on_a_page_with_a_sample, AUTO)
{
    grow();
    for (size_t i = RECORDS / 2; i < RECORDS / 2 + 2000; i += 20) {
        char *before = records[i].parts[PARTS - 1] - sizeof(size_t);
        unseen_free(records[i + 1].parts[PARTS - 1]); /* so that the bin has room */
        expect(aborts(unseen_free, before), "free, in record %zu", i);
        expect(aborts(resize_a_little, before), "realloc, in record %zu", i);
    }
}

static void *free_argument(void *chunk)
{
    free(chunk);
    return NULL;
}

/* Each thread frees less than it would report, and together they free more than a burst. */
CASE(brief_threads_do_not_blind_the_learner, AUTO)
{
    for (size_t freed = 0; freed < 2 * BURST_BYTES; freed += 15 * KIB)
        join(spawn(free_argument, malloc(15 * KIB)));
    burst_twice();
}

CASE(a_thread_with_no_range_left_fills_the_blocks_of_the_cohort, AUTO,
     "MCXT_RULES=bump size=2001..2001 arena=a; bump size=2002..2002 arena=b;"
     "bump size=2003..2003 arena=c; bump size=2004..2004 arena=d")
{
    for (size_t size = 2001; size <= 2004; size++)
        free(filled(size, 0));
    burst(in_groups);
    grow();
    size_t before = proc_bytes("/proc/self/status", "VmSize:");
    grow();
    size_t growth = proc_bytes("/proc/self/status", "VmSize:") - before;
    expect(growth < 3 * BURST_BYTES, "it mapped %zu MiB for %zu", growth / MIB, BURST_BYTES / MIB);
}

/* Taking over all these blocks, in search of one hole, would stall a malloc and waste the rest. */
CASE(the_cohort_leaves_slabs_whose_holes_are_too_short, AUTO)
{
    static void *chunks[2 * BURST_BYTES / 32];
    memset(chunks, 0, sizeof chunks);
    burst(in_groups);
    fill_all(chunks, COUNT(chunks), 32);
    for (size_t i = 0; i < COUNT(chunks); i++)
        if (i % 3 != 0)
            free(chunks[i]);
    grow();
    require(percent_side_by_side(5) > 60);
    size_t before = above_baseline();
    fill_all(chunks, COUNT(chunks) / 2, 32);
    size_t growth = above_baseline() - before;
    expect(growth < BURST_BYTES / 4, "it grew by %zu KiB", growth / KIB);
}
