/*
 * Threads make bursts of records, of which a few survive whole, so that their sites join the
 * cohort.  Meanwhile they resize and free each other's records, and so the chunks of blocks that
 * the cohort is taking over.  The last burst of a cycle is from other sites, and fills the holes.
 */
#include "cohort.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define THREADS 4
#define RECORDS 16000
#define PARTS 8
#define SURVIVES_ONE_IN 16
#define GROUPED_BURSTS 3

/* A thread exits after this many records, with whatever is left of its ranges. */
#define RECORDS_PER_THREAD 1000
#define CHILD_RECORDS 500

/* Long enough for the learner to judge a drop. */
#define LULL_STEPS 16
#define LULL_STEP_MICROSECONDS 20000

/* The most that MCXT_CHECK puts between two chunks. */
#define MOST_PADDING 64

static const size_t part_sizes[PARTS] = {32, 48, 64, 96, 128, 176, 240, 400};

struct part {
    unsigned char *memory;
    size_t size;
    unsigned char byte;
};

/* Belongs to whoever has claimed it.  A forked child leaves alone those that other threads had. */
struct record {
    atomic_bool is_claimed;
    struct part parts[PARTS];
};

/* A burst's survivors stay until the end of the next. */
static struct record generations[2][RECORDS];
static struct record *young = generations[0], *old = generations[1];

struct share {
    pthread_t supervisor;
    uint64_t random;
    size_t next; /* record */
    void (*step)(struct share *);
};

static struct share shares[THREADS];
static atomic_size_t side_by_side, forks;

/* The store keeps the call from being a jump, and the sites from being merged. */
#define DEFINE_SITE(n)                                                                             \
    static MCXT_SLOW void *site_##n(size_t size)                                                   \
    {                                                                                              \
        volatile char *memory = (n) % 4 == 3 ? calloc(1, size) : malloc(size);                     \
        REQUIRE(memory, "no memory for %zu bytes", size);                                          \
        REQUIRE((n) % 4 != 3 || is_filled_with((void *)memory, size, 0), "calloc gave no zeros");  \
        *memory = (n);                                                                             \
        return (void *)memory;                                                                     \
    }
#define EACH_SITE(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(11)
#define SITE_NAME(n) site_##n,

EACH_SITE(DEFINE_SITE)
static void *(*const sites[])(size_t) = {EACH_SITE(SITE_NAME)};

static bool claim(struct record *record)
{
    return !atomic_exchange_explicit(&record->is_claimed, true, memory_order_acquire);
}

static void wait_to_claim(struct record *record)
{
    while (!claim(record))
        sched_yield();
}

static void unclaim(struct record *record)
{
    atomic_store_explicit(&record->is_claimed, false, memory_order_release);
}

static void fill(struct part *part, void *memory, size_t size, uint64_t *random)
{
    size_t usable = malloc_usable_size(memory);
    REQUIRE(usable >= size, "only %zu of %zu bytes are usable", usable, size);
    *part = (struct part){memory, usable, (unsigned char)(1 + random_below(random, 255))};
    memset(memory, part->byte, usable);
}

static void verify(const struct part *part, size_t size)
{
    REQUIRE(is_filled_with(part->memory, size, part->byte), "the %zu bytes at %p have changed",
            size, (void *)part->memory);
}

static void resize(struct part *part, uint64_t *random)
{
    size_t size = 1 + random_below(random, 1200);
    verify(part, part->size);
    part->memory = realloc(part->memory, size);
    REQUIRE(part->memory, "realloc to %zu bytes failed", size);
    verify(part, min_size(size, part->size));
    fill(part, part->memory, size, random);
}

static void clear(struct record *record)
{
    for (struct part *part = record->parts; part < record->parts + PARTS; part++) {
        verify(part, part->size);
        free(part->memory);
        *part = (struct part){0};
    }
}

/* Parts of two sizes are neighbours only in the cohort. */
static void make_group(struct record *record, uint64_t *random)
{
    struct part *parts = record->parts;
    for (size_t i = 0; i < PARTS; i++)
        fill(&parts[i], sites[i](part_sizes[i]), part_sizes[i], random);
    if ((uintptr_t)parts[4].memory - (uintptr_t)parts[3].memory <= parts[3].size + MOST_PADDING)
        atomic_fetch_add_explicit(&side_by_side, 1, memory_order_relaxed);
}

static void make_strangers(struct record *record, uint64_t *random)
{
    for (size_t i = 0; i < PARTS; i++) {
        size_t size = 80 + 64 * random_below(random, 3);
        void *memory = i == 0 ? memalign(64, size) : sites[PARTS + i % 2](size);
        REQUIRE(memory && (i > 0 || (uintptr_t)memory % 64 == 0), "got %p", memory);
        fill(&record->parts[i], memory, size, random);
    }
}

/* Resizes a part of any thread's record, or frees one of the last burst's survivors. */
static void meddle(uint64_t *random)
{
    bool is_old = random_below(random, 8) > 0;
    struct record *record = &(is_old ? old : young)[random_below(random, RECORDS)];
    if (!claim(record))
        return;
    struct part *part = &record->parts[random_below(random, PARTS)];
    if (is_old && random_below(random, 2))
        clear(record);
    else if (part->memory)
        resize(part, random);
    unclaim(record);
}

static void work_in_child(uint64_t *random)
{
    for (size_t i = 0; i < CHILD_RECORDS; i++) {
        struct record *record = &young[random_below(random, RECORDS)];
        if (!claim(record))
            continue;
        clear(record);
        make_group(record, random);
        unclaim(record);
        meddle(random);
    }
    malloc_trim(0);
}

static void sometimes_fork_or_trim(uint64_t *random)
{
    size_t kind = random_below(random, RECORDS / 2);
    if (kind == 1)
        malloc_trim(0);
    if (kind != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        work_in_child(random);
        _exit(0);
    }
    REQUIRE(wait_for(child) == 0, "a child failed");
    atomic_fetch_add_explicit(&forks, 1, memory_order_relaxed);
}

static void grow_by(struct share *share, void (*make)(struct record *, uint64_t *))
{
    wait_to_claim(&young[share->next]);
    make(&young[share->next], &share->random);
    unclaim(&young[share->next]);
    meddle(&share->random);
}

static void add_group(struct share *share)
{
    grow_by(share, make_group);
}

static void add_strangers(struct share *share)
{
    grow_by(share, make_strangers);
}

static void drop_most(struct share *share)
{
    clear(&old[share->next]);
    if (random_below(&share->random, SURVIVES_ONE_IN) > 0)
        clear(&young[share->next]);
}

static void *work(void *argument)
{
    struct share *share = argument;
    for (size_t i = 0; i < RECORDS_PER_THREAD && share->next < RECORDS; i++) {
        share->step(share);
        share->next += THREADS;
        if (share->step != drop_most)
            sometimes_fork_or_trim(&share->random);
    }
    return NULL;
}

static void *supervise(void *argument)
{
    const struct share *share = argument;
    for (pthread_t thread; share->next < RECORDS; pthread_join(thread, NULL))
        REQUIRE(pthread_create(&thread, NULL, work, argument) == 0, "cannot start a thread");
    return NULL;
}

static void for_each_record(void (*step)(struct share *))
{
    for (size_t i = 0; i < THREADS; i++) {
        shares[i].next = i;
        shares[i].step = step;
        REQUIRE(pthread_create(&shares[i].supervisor, NULL, supervise, &shares[i]) == 0,
                "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(shares[i].supervisor, NULL);
}

/* Time passes for the shim only while it is called. */
static void lull(void)
{
    for (int step = 0; step < LULL_STEPS; step++) {
        usleep(LULL_STEP_MICROSECONDS);
        for (int call = 0; call < 100; call++)
            free(malloc(16));
    }
}

/* True if the burst was in the cohort. */
static bool burst(void (*add)(struct share *))
{
    side_by_side = 0;
    for_each_record(add);
    for_each_record(drop_most);
    lull();
    struct record *emptied = old;
    old = young;
    young = emptied;
    return side_by_side > RECORDS / 2;
}

void cohort_run(unsigned seconds, uint64_t seed)
{
    size_t bursts = 0, in_cohort = 0;
    time_t end = time(NULL) + seconds;
    for (size_t i = 0; i < THREADS; i++)
        shares[i].random = seed * THREADS + i;
    do {
        for (int i = 0; i < GROUPED_BURSTS; i++, bursts++)
            in_cohort += burst(add_group);
        burst(add_strangers);
    } while (time(NULL) < end);
    for (size_t i = 0; i < RECORDS; i++)
        clear(&old[i]);
    REQUIRE(in_cohort > 0, "no cohort formed in %zu bursts", bursts);
    printf("%zu of %zu bursts of groups were in the cohort, %zu forks\n", in_cohort, bursts, forks);
    (void)fflush(stdout); /* or the children of later forks might print it again */
}
