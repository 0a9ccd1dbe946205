/*
 * patterns NAME    run one allocation pattern and print a line of JSON
 * patterns         list the patterns
 *
 * Every block is written when it is made and read when it is freed, so an allocator pays for its
 * cache misses and page faults.  What is read goes into a checksum that must be the same under
 * every allocator.  Compile with -fno-builtin, or the compiler removes pairs of malloc and free.
 *
 * The counts make each pattern take about 0.3 s under glibc.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "clock.h"
#include "proc.h"

#define NOINLINE __attribute__((noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Knuth's 64-bit linear congruence, scaled to [0, limit): cheap beside the cheapest malloc. */
static inline size_t random_below(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(((*state >> 32) * limit) >> 32);
}

/* 16 to 512 bytes, each doubling as likely as the next, since programs favour small sizes. */
static inline size_t small_size(uint64_t *state)
{
    size_t least = (size_t)16 << random_below(state, 5);
    return least + random_below(state, least);
}

static inline size_t medium_size(uint64_t *state)
{
    return KIB + random_below(state, 31 * KIB);
}

static inline void *checked(void *memory)
{
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

/* The start of a block of at least 16 bytes. */
struct block {
    size_t size;
};

/* Writes both ends and every kilobyte.  Filling it all would time memset and little else. */
static inline struct block *block_stamp(void *memory, size_t size)
{
    unsigned char *bytes = memory;
    for (size_t at = KIB; at < size; at += KIB)
        bytes[at] = 1;
    bytes[size - 1] = (unsigned char)size;
    struct block *block = memory;
    block->size = size;
    return block;
}

static inline struct block *block_new(size_t size)
{
    return block_stamp(checked(malloc(size)), size);
}

/* Returns the block's share of the checksum. */
static inline uint64_t block_drop(struct block *block)
{
    if (!block)
        return 0;
    uint64_t sum = block->size + ((unsigned char *)block)[block->size - 1];
    free(block);
    return sum;
}

/* A live set, with the state of whoever works on it. */
struct table {
    struct block **slots;
    size_t count;
    uint64_t random;
    uint64_t sum;
};

static struct table table_new(size_t count, uint64_t seed)
{
    return (struct table){checked(calloc(count, sizeof(void *))), count, seed, 0};
}

/* Empties a random slot and returns it. */
static inline struct block **table_vacate(struct table *table)
{
    struct block **slot = &table->slots[random_below(&table->random, table->count)];
    table->sum += block_drop(*slot);
    return slot;
}

static inline void table_churn(struct table *table, size_t steps, size_t (*next_size)(uint64_t *))
{
    for (size_t i = 0; i < steps; i++) {
        struct block **slot = table_vacate(table);
        *slot = block_new(next_size(&table->random));
    }
}

static uint64_t table_drop(struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        table->sum += block_drop(table->slots[i]);
    free(table->slots);
    return table->sum;
}

static pthread_t thread_start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, argument);
    if (errno)
        err(1, "pthread_create");
    return thread;
}

/* one-size: the fast paths and nothing else. */
static uint64_t one_size(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < 30000000; i++)
        sum += block_drop(block_new(64));
    return sum;
}

/* random-small: random replacement in 8 MB of small blocks. */
static uint64_t random_small(void)
{
    struct table table = table_new(50000, 1);
    table_churn(&table, 5000000, small_size);
    return table_drop(&table);
}

/* random-medium: random replacement in 16 MB of blocks of 1 to 32 kB. */
static uint64_t random_medium(void)
{
    struct table table = table_new(1000, 2);
    table_churn(&table, 1000000, medium_size);
    return table_drop(&table);
}

/*
 * many-callers: 256 functions allocate through object_new() and xmalloc(), as in an interpreter.
 * Each has its own size, and its objects have one of three lifetimes: a temporary, a request, or
 * a stay in a cache of about 8 MB.  The work after each call keeps it from being a tail call.
 */
static NOINLINE void *xmalloc(size_t size)
{
    return checked(malloc(size));
}

static NOINLINE struct block *object_new(size_t size)
{
    return block_stamp(xmalloc(size), size);
}

/* clang-format off */
#define TIMES_4(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define TIMES_16(X, n) TIMES_4(X, n##0) TIMES_4(X, n##1) TIMES_4(X, n##2) TIMES_4(X, n##3)
#define TIMES_64(X, n) TIMES_16(X, n##0) TIMES_16(X, n##1) TIMES_16(X, n##2) TIMES_16(X, n##3)
#define EACH_CALLER(X) TIMES_64(X, 10) TIMES_64(X, 11) TIMES_64(X, 12) TIMES_64(X, 13)
/* clang-format on */

#define DEFINE_CALLER(id)                                                                          \
    static NOINLINE struct block *caller_##id(void)                                                \
    {                                                                                              \
        struct block *object = object_new(24 + 8 * ((id) % 29));                                   \
        *(size_t *)(object + 1) = (id);                                                            \
        return object;                                                                             \
    }
#define NAME_CALLER(id) caller_##id,

EACH_CALLER(DEFINE_CALLER)
static struct block *(*const callers[])(void) = {EACH_CALLER(NAME_CALLER)};

/* A few callers are hot and most are not: the product of two draws leans towards 0. */
static inline size_t pick_caller(uint64_t *state)
{
    size_t first = random_below(state, COUNT_OF(callers));
    return first * (random_below(state, COUNT_OF(callers)) + 1) / COUNT_OF(callers);
}

static void serve_request(struct table *cache)
{
    struct block *held[200];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        size_t caller = pick_caller(&cache->random);
        struct block *object = callers[caller]();
        if (caller % 8 < 4)
            cache->sum += block_drop(object);
        else if (caller % 8 < 7)
            held[count++] = object;
        else
            *table_vacate(cache) = object;
    }
    for (size_t i = 0; i < count; i++)
        cache->sum += block_drop(held[i]);
}

static uint64_t many_callers(void)
{
    struct table cache = table_new(60000, 3);
    for (size_t i = 0; i < 25000; i++)
        serve_request(&cache);
    return table_drop(&cache);
}

/* tree: 10 MB of nodes, built and dropped by recursion, again and again. */
struct node {
    struct node *left, *right;
    uint64_t payload[3];
};

static struct node *tree_build(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    struct node *node = checked(malloc(sizeof *node));
    *node = (struct node){.payload = {depth}};
    if (depth > 0) {
        node->left = tree_build(depth - 1);
        node->right = tree_build(depth - 1);
    }
    return node;
}

static uint64_t tree_drop(struct node *node) /* NOLINT(misc-no-recursion) */
{
    if (!node)
        return 0;
    uint64_t sum = node->payload[0] + tree_drop(node->left);
    sum += tree_drop(node->right);
    free(node);
    return sum;
}

static uint64_t tree(void)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < 14; i++)
        sum += tree_drop(tree_build(17));
    return sum;
}

/* buffers: 2 to 6 MB, filled and dropped.  From 8 MB jemalloc purges at once and takes 15 times as
 * long as glibc, and that one row would then decide its mean. */
static uint64_t buffers(void)
{
    uint64_t random = 4;
    uint64_t sum = 0;
    for (size_t i = 0; i < 5500; i++) {
        size_t size = 2 * MIB + random_below(&random, 4 * MIB);
        void *buffer = memset(checked(malloc(size)), 'x', size);
        sum += ((unsigned char *)buffer)[random_below(&random, size)] + size;
        free(buffer);
    }
    return sum;
}

/* strings: 64 at a time, each grown by exactly the piece appended, to between 64 B and 32 kB. */
struct string {
    char *text;
    size_t length, goal;
};

static void string_append(struct string *string, size_t count)
{
    string->text = checked(realloc(string->text, string->length + count));
    memset(string->text + string->length, (int)count, count);
    string->length += count;
}

static uint64_t string_drop(struct string *string)
{
    uint64_t sum = string->text ? string->length + (size_t)string->text[string->length / 2] : 0;
    free(string->text);
    *string = (struct string){0};
    return sum;
}

static uint64_t strings(void)
{
    struct string open[64] = {0};
    uint64_t random = 5;
    uint64_t sum = 0;
    for (size_t i = 0; i < 4000000; i++) {
        struct string *string = &open[random_below(&random, COUNT_OF(open))];
        if (string->length >= string->goal) {
            sum += string_drop(string);
            string->goal = (size_t)64 << random_below(&random, 10);
        }
        string_append(string, 1 + random_below(&random, 80));
    }
    for (size_t i = 0; i < COUNT_OF(open); i++)
        sum += string_drop(&open[i]);
    return sum;
}

/* inherit: Larson and Krishnan's server.  A worker exits, and the next one takes over its blocks.
 */
static void *work_shift(void *inherited)
{
    struct table table = *(struct table *)inherited; /* a copy, to share no cache line */
    table_churn(&table, 50000, small_size);
    *(struct table *)inherited = table;
    return NULL;
}

static void *run_shifts(void *table)
{
    for (size_t i = 0; i < 180; i++)
        pthread_join(thread_start(work_shift, table), NULL);
    return NULL;
}

static uint64_t inherit(void)
{
    struct table first = table_new(5000, 6);
    struct table second = table_new(5000, 7);
    pthread_t other = thread_start(run_shifts, &second);
    run_shifts(&first);
    pthread_join(other, NULL);
    return table_drop(&first) + table_drop(&second);
}

/* producer-consumer: every block is freed by another thread.  Batches keep the lock cheap. */
enum {
    BATCH_SIZE = 512,
    QUEUE_LENGTH = 16,
    BATCH_COUNT = 4000
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t produced, consumed;
    struct block *batches[QUEUE_LENGTH][BATCH_SIZE];
};

static void queue_wait_while_holding(struct queue *queue, size_t batches)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->produced - queue->consumed == batches)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

static void queue_advance(struct queue *queue, size_t *counter)
{
    pthread_mutex_lock(&queue->lock);
    ++*counter;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

static void *produce(void *shared)
{
    struct queue *queue = shared;
    uint64_t random = 8;
    for (size_t batch = 0; batch < BATCH_COUNT; batch++) {
        queue_wait_while_holding(queue, QUEUE_LENGTH);
        for (size_t i = 0; i < BATCH_SIZE; i++)
            queue->batches[batch % QUEUE_LENGTH][i] = block_new(small_size(&random));
        queue_advance(queue, &queue->produced);
    }
    return NULL;
}

static uint64_t producer_consumer(void)
{
    static struct queue queue = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER};
    pthread_t producer = thread_start(produce, &queue);
    uint64_t sum = 0;
    for (size_t batch = 0; batch < BATCH_COUNT; batch++) {
        queue_wait_while_holding(&queue, 0);
        for (size_t i = 0; i < BATCH_SIZE; i++)
            sum += block_drop(queue.batches[batch % QUEUE_LENGTH][i]);
        queue_advance(&queue, &queue.consumed);
    }
    pthread_join(producer, NULL);
    return sum;
}

static const struct pattern {
    const char *name;
    uint64_t (*run)(void);
} patterns[] = {
    {"one-size", one_size},
    {"random-small", random_small},
    {"random-medium", random_medium},
    {"many-callers", many_callers},
    {"tree", tree},
    {"buffers", buffers},
    {"strings", strings},
    {"inherit", inherit},
    {"producer-consumer", producer_consumer},
};

static void report(const struct pattern *pattern)
{
    double start = seconds_now();
    uint64_t checksum = pattern->run();
    double wall = seconds_now() - start;
    printf("{\"checksum\": \"%016" PRIx64 "\", \"wall_s\": %.6f, \"peak_kib\": %ld}\n", checksum,
           wall, proc_field(getpid(), "status", "VmHWM:"));
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (argc == 1) {
            puts(patterns[i].name);
        } else if (strcmp(argv[1], patterns[i].name) == 0) {
            report(&patterns[i]);
            return 0;
        }
    }
    if (argc > 1)
        errx(2, "no pattern is called %s; run without arguments for a list", argv[1]);
    return 0;
}
