/*
 * Usage: cohorts SEED
 *
 * Takes heaps through the whole life of a cohort: its forming, the stream, the filling of old
 * holes, and a wrong guess.  Meanwhile other threads free into them, trim, exit and fork.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support.h"

#define BUILDERS 2
#define GROUPS 16000
#define MEMBERS 4
#define SURVIVING_ONE_IN 30

/* Random groups survive the first rounds, and every first member the rest. */
#define ROUNDS 8
#define GROUP_ROUNDS 5
#define ROUNDS_PER_THREAD 3

#define MAX_LEFT (1 * MIB)
#define PATIENCE_SECONDS 120

static const size_t sizes[MEMBERS] = {208, 256, 320, 400};

/* A member is taken with one exchange, by whichever thread comes first. */
static struct builder {
    pthread_t supervisor;
    uint64_t random;
    size_t round;
    size_t streamed[ROUNDS]; /* groups whose members were born side by side */
    uintptr_t *_Atomic groups[2][GROUPS][MEMBERS];
} builders[BUILDERS];

static atomic_bool is_finished, is_fork_due;

static uintptr_t *last_word(uintptr_t *memory, size_t member)
{
    return memory + sizes[member] / sizeof *memory - 1;
}

#define DEFINE_SITE(member)                                                                        \
    static MCXT_SLOW uintptr_t *new_member_##member(void)                                          \
    {                                                                                              \
        uintptr_t *memory = malloc(sizes[member]);                                                 \
        REQUIRE(memory, "malloc failed");                                                          \
        *memory = *last_word(memory, member) = (uintptr_t)memory;                                  \
        return memory;                                                                             \
    }

DEFINE_SITE(0)
DEFINE_SITE(1)
DEFINE_SITE(2)
DEFINE_SITE(3)

static void drop_members(uintptr_t *_Atomic *group, size_t first)
{
    for (size_t member = first; member < MEMBERS; member++) {
        uintptr_t *memory = atomic_exchange(&group[member], NULL);
        REQUIRE(!memory || (*memory == (uintptr_t)memory && *last_word(memory, member) == *memory),
                "the member at %p has changed", (void *)memory);
        free(memory);
    }
}

static void drop_everything(void)
{
    for (struct builder *builder = builders; builder < builders + BUILDERS; builder++)
        for (size_t i = 0; i < 2 * (size_t)GROUPS; i++)
            drop_members(builder->groups[i % 2][i / 2], 0);
}

static void build(struct builder *builder)
{
    static uintptr_t *(*const sites[MEMBERS])(void) = {new_member_0, new_member_1, new_member_2,
                                                       new_member_3};
    for (size_t i = 0; i < GROUPS; i++) {
        uintptr_t born[MEMBERS];
        for (size_t member = 0; member < MEMBERS; member++) {
            uintptr_t *memory = sites[member]();
            born[member] = (uintptr_t)memory;
            builder->groups[builder->round % 2][i][member] = memory;
        }
        builder->streamed[builder->round] += born[1] == born[0] + sizes[0];
    }
}

static void *thin(void *argument)
{
    struct builder *builder = argument;
    size_t young = builder->round % 2;
    for (size_t i = 0; i < GROUPS; i++) {
        drop_members(builder->groups[1 - young][i], 0);
        if (builder->round >= GROUP_ROUNDS)
            drop_members(builder->groups[young][i], 1);
        else if (random_below(&builder->random, SURVIVING_ONE_IN) != 0)
            drop_members(builder->groups[young][i], 0);
    }
    return NULL;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0, "cannot start a thread");
    return thread;
}

/* The first builder keeps its thread, so that one heap is sure to see every round. */
static void *run_rounds(void *argument)
{
    struct builder *builder = argument;
    do {
        if (builder == builders)
            atomic_store_explicit(&is_fork_due, true, memory_order_relaxed);
        build(builder);
        if (builder->round % 2)
            pthread_join(start(thin, builder), NULL);
        else
            thin(builder);
        malloc_trim(0);
    } while (++builder->round < ROUNDS &&
             (builder == builders || builder->round % ROUNDS_PER_THREAD != 0));
    return NULL;
}

static void *supervise(void *argument)
{
    struct builder *builder = argument;
    while (builder->round < ROUNDS)
        pthread_join(start(run_rounds, builder), NULL);
    return NULL;
}

static void fork_in_flight(void)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        drop_everything();
        malloc_trim(0);
        _exit(0);
    }
    REQUIRE(wait_for(child) == 0, "a child failed");
}

/* Few enough frees that the survivors still stand out, however slow the builders are. */
static void *meddle(void *random)
{
    for (size_t step = 1; !is_finished; step++) {
        struct builder *builder = &builders[random_below(random, BUILDERS)];
        for (int i = 0; i < 4; i++)
            drop_members(builder->groups[i % 2][random_below(random, GROUPS)], 0);
        if (step % 16 == 0)
            malloc_trim(0);
        if (step % 32 == 0 && atomic_exchange_explicit(&is_fork_due, false, memory_order_relaxed))
            fork_in_flight();
        usleep((useconds_t)(100 + 4 * step));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2, "usage: cohorts SEED");
    uint64_t random = strtoull(argv[1], NULL, 10);
    alarm(PATIENCE_SECONDS);
    for (size_t i = 0; i < BUILDERS; i++) {
        builders[i].random = random_below(&random, SIZE_MAX);
        builders[i].supervisor = start(supervise, &builders[i]);
    }
    pthread_t meddler = start(meddle, &random);
    for (size_t i = 0; i < BUILDERS; i++)
        pthread_join(builders[i].supervisor, NULL);
    is_finished = true;
    pthread_join(meddler, NULL);
    drop_everything();
    malloc_trim(0);
    size_t left = mallinfo2().uordblks;
    REQUIRE(left <= MAX_LEFT, "%zu bytes are still in use", left);

    const size_t *streamed = builders[0].streamed;
    for (size_t round = 0; round < ROUNDS; round++)
        printf("round %zu: %zu groups in the stream\n", round, streamed[round]);
    fflush(stdout);
    if (getpagesize() == 4096) {
        REQUIRE(streamed[GROUP_ROUNDS - 1] > GROUPS / 4, "no cohort was formed");
        REQUIRE(streamed[ROUNDS - 1] < GROUPS / 4, "the wrong guess was kept");
    }
    return 0;
}
