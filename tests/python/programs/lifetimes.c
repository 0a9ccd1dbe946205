/*
 * lifetimes [WORD...]: one burst of orders, each of three objects, of which one in 100 survives.
 * Between them come scratch space that dies at once, and a log that stays.
 *
 *   tickets  a second group, of which one in 10 survives    uniform  no order survives
 *   rounds   three bursts, each of which leaves one in 30 and ends those of the one before
 *   threads  in two threads        workers  in two children     killed  end with SIGKILL
 *   serve    wait for the file `go` first, then make `done` and wait for a signal
 *
 * -DWRAPPED allocates through xmalloc().  -DMOVED moves all the code.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    ORDERS = 80000,
    ORDERS_PER_SURVIVOR = 100,
    ORDERS_PER_SURVIVOR_IN_ROUNDS = 30, /* so that auto's samples surely meet enough */
    TICKETS_PER_SURVIVOR = 10,
    ORDERS_PER_LOG_LINE = 10,
    ROUNDS = 3,
    LULL_MILLISECONDS = 400,
    LEAST_REST_MICROSECONDS = 750000
};

struct group {
    void *members[3];
};

static char **words;

static bool has(const char *word)
{
    char **next = words;
    while (*next && strcmp(*next, word) != 0)
        next++;
    return *next != NULL;
}

#ifdef MOVED
void padding(void);
void padding(void)
{
    __asm__(".skip 5000");
}
#endif

#ifdef WRAPPED
static void *xmalloc(size_t size)
{
    void *chunk = malloc(size);
    if (!chunk)
        abort();
    return chunk;
}
#else
#define xmalloc malloc
#endif

#define SITE(name, size)                                                                           \
    static void *name(void)                                                                        \
    {                                                                                              \
        return memset(xmalloc(size), 1, size);                                                     \
    }

SITE(new_order, 48)
SITE(new_address, 96)
SITE(new_items, 200)
SITE(new_ticket, 32)
SITE(new_subject, 80)
SITE(new_body, 176)
SITE(new_scratch, 112)
SITE(new_log_line, 64)

static void free_group(struct group *group)
{
    for (size_t member = 0; member < 3; member++)
        free(group->members[member]);
    *group = (struct group){0};
}

static void free_most(struct group *groups, int per_survivor, unsigned seed)
{
    bool keeps_some = !has("uniform");
    for (size_t i = 0; i < ORDERS; i++) {
        bool survives = keeps_some && rand_r(&seed) % per_survivor == 0;
        if (!survives)
            free_group(&groups[i]);
    }
}

/* Only the survivors are noted, so that the list takes no memory to speak of. */
static void replace_survivors(const struct group *orders)
{
    static struct group survivors[ORDERS];
    static size_t count;
    while (count > 0)
        free_group(&survivors[--count]);
    for (size_t i = 0; i < ORDERS; i++)
        if (orders[i].members[0])
            survivors[count++] = orders[i];
}

/* Or the peak would depend on which burst got ahead, and on when the processes were sampled. */
static void hold_the_peak(pthread_barrier_t *barrier)
{
    pthread_barrier_wait(barrier);
    usleep(100 * 1000);
}

/* For two threads, or two forked workers. */
static pthread_barrier_t *new_barrier(void)
{
    pthread_barrier_t *barrier =
        mmap(NULL, sizeof *barrier, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier, &attributes, 2);
    return barrier;
}

static void *burst(void *barrier)
{
    size_t size = sizeof(struct group) * 2 * ORDERS;
    struct group *orders =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct group *tickets = orders + ORDERS;
    bool has_tickets = has("tickets");
    for (size_t i = 0; i < ORDERS; i++) {
        orders[i] = (struct group){{new_order(), new_address(), new_items()}};
        free(new_scratch());
        if (has_tickets)
            tickets[i] = (struct group){{new_ticket(), new_subject(), new_body()}};
        if (i % ORDERS_PER_LOG_LINE == 0)
            new_log_line(); /* NOLINT(*.Malloc): it is meant to stay */
    }
    if (barrier)
        hold_the_peak(barrier);
    free_most(orders, has("rounds") ? ORDERS_PER_SURVIVOR_IN_ROUNDS : ORDERS_PER_SURVIVOR, 1);
    free_most(tickets, TICKETS_PER_SURVIVOR, 2);
    if (has("rounds"))
        replace_survivors(orders);
    munmap(orders, size);
    return NULL;
}

/* The shim sees time pass only when it is called. */
static void run_rounds(void)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        burst(NULL);
        for (size_t i = 0; i < LULL_MILLISECONDS; i++) {
            free(new_scratch());
            usleep(1000);
        }
    }
}

static void run_threads(void)
{
    pthread_t threads[2];
    pthread_barrier_t *barrier = new_barrier();
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, burst, barrier);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* They outlive their parent by moments, so that the last samples have both. */
static void run_workers(void)
{
    int done[2], parent[2];
    char byte;
    pthread_barrier_t *barrier = new_barrier();
    if (pipe(done) != 0 || pipe(parent) != 0)
        abort();
    for (size_t i = 0; i < 2; i++) {
        if (fork() != 0)
            continue;
        close(parent[1]);
        burst(barrier);
        close(done[1]);
        _exit((int)read(parent[0], &byte, 1));
    }
    close(done[1]);
    if (read(done[0], &byte, 1) != 0)
        abort();
}

static void serve(void)
{
    unlink("done");
    close(creat("ready", S_IRUSR | S_IWUSR));
    while (unlink("go") != 0)
        usleep(1000);
    burst(NULL);
    unlink("ready");
    close(creat("done", S_IRUSR | S_IWUSR));
    pause();
}

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
    long start = microseconds();
    (void)argc;
    words = argv + 1;
    if (has("serve"))
        serve();
    else if (has("rounds"))
        run_rounds();
    else if (has("threads"))
        run_threads();
    else if (has("workers"))
        run_workers();
    else
        burst(NULL);

    /* In proportion, so that a burst which a busy machine has slowed does not raise the mean. */
    long rest = has("rounds") ? 0 : 3 * (microseconds() - start);
    usleep(rest > LEAST_REST_MICROSECONDS ? rest : LEAST_REST_MICROSECONDS);
    return has("killed") ? raise(SIGKILL) : EXIT_SUCCESS;
}
