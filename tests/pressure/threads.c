/* How much memory stays must not depend on which thread allocated, and which freed. */
#include "support.h"

static void *results[10000];

static void *make_results(void *unused)
{
    fill_all(results, COUNT(results), 64);
    return unused;
}

/* Each task has a new thread, which must fill the holes of the last.  3 MiB stay live. */
CASE(task_results_kept, GLIBC | AUTO)
{
    free(malloc(1)); /* The main thread has allocated, as in any real program. */
    for (int task = 0; task < 500; task++) {
        join(spawn(make_results, NULL));
        for (size_t i = 0; i < COUNT(results); i++) {
            if (random_between(1, 100) != 1)
                free(results[i]);
        }
    }
    malloc_trim(0);
    expect_resident_at_most(32 * MIB);
}

static void refresh_cache(size_t worker)
{
    static void *entries[246000];
    for (int step = 0; step < 20000; step++) {
        size_t i = random_between(0, COUNT(entries) - 1);
        free(entries[i]);
        entries[i] = filled(random_between(16, 256), (int)worker);
    }
}

/* The threads take turns to replace 8% of a cache of 32 MiB. */
CASE(pool_shares_cache, GLIBC | AUTO)
{
    static struct worker pool[64];
    pool_start(pool, COUNT(pool));
    for (int round = 0; round < 4; round++)
        pool_run_in_turn(pool, COUNT(pool), refresh_cache);
    expect_resident_at_most(96 * MIB);
}

#define BUFFER_OWNERS 8
#define BUFFERS_EACH 2000
#define BUFFERS_LEFT_OPEN (BUFFERS_EACH * 9 / 10)
#define BUFFERS_KEPT (BUFFERS_EACH / 50)

static void *buffers[BUFFER_OWNERS][BUFFERS_EACH];

static void open_buffers(size_t worker)
{
    for (size_t i = 0; i < BUFFERS_EACH; i++)
        buffers[worker][i] = filled(random_between(512, 16 * KIB), 1);
    shuffle(buffers[worker], BUFFERS_EACH);
    free_all(buffers[worker] + BUFFERS_LEFT_OPEN, BUFFERS_EACH - BUFFERS_LEFT_OPEN);
}

static void clean_buffers(size_t cleaner)
{
    (void)cleaner;
    for (size_t worker = 0; worker < BUFFER_OWNERS; worker++)
        free_all(buffers[worker] + BUFFERS_KEPT, BUFFERS_LEFT_OPEN - BUFFERS_KEPT);
}

/*
 * A managed runtime's workers make native buffers, close a tenth, and block.  A cleaner frees
 * all but 2.6 MiB of the rest, and a timer calls malloc_trim().
 */
CASE(trim_sleeping_workers, GLIBC | AUTO)
{
    static struct worker pool[BUFFER_OWNERS + 1];
    pool_start(pool, COUNT(pool));
    pool_run_in_turn(pool, BUFFER_OWNERS, open_buffers);
    worker_run(&pool[BUFFER_OWNERS], clean_buffers);
    malloc_trim(0);
    expect_resident_at_most(16 * MIB);
}

#define CONNECTIONS_PER_TURN 20

struct connection {
    void *headers[6], *input, *output;
    char state[500];
};

static void *connections[8000];
static size_t connection_count;

static void accept_connections(size_t worker)
{
    (void)worker;
    for (int n = 0; n < CONNECTIONS_PER_TURN; n++) {
        struct connection *connection = filled(sizeof *connection, 0);
        for (size_t i = 0; i < COUNT(connection->headers); i++)
            connection->headers[i] = filled(random_between(16, 200), 1);
        connection->input = filled(8 * KIB, 1);
        free(filled(random_between(100, 4000), 1)); /* its first request */
        connection->output = filled(16 * KIB, 1);
        connections[connection_count++] = connection;
    }
}

static void close_connections(size_t worker)
{
    (void)worker;
    for (int n = 0; n < CONNECTIONS_PER_TURN; n++) {
        struct connection *connection = connections[--connection_count];
        free_all(connection->headers, COUNT(connection->headers));
        free(connection->input);
        free(connection->output);
        free(connection);
    }
}

/* Any worker may close any connection.  One in fifty stays open, which is 4 MiB. */
CASE(connection_spike, AUTO)
{
    static struct worker pool[4];
    pool_start(pool, COUNT(pool));
    while (connection_count < COUNT(connections))
        worker_run(&pool[random_between(0, COUNT(pool) - 1)], accept_connections);
    shuffle(connections, COUNT(connections));
    while (connection_count > COUNT(connections) / 50)
        worker_run(&pool[random_between(0, COUNT(pool) - 1)], close_connections);
    expect_resident_at_most(32 * MIB);
}

static void *messages[48];

static void send_messages(size_t worker)
{
    for (size_t i = 0; i < COUNT(messages); i++)
        messages[i] = filled(random_between(2 * KIB, 40 * KIB), (int)worker);
}

static void receive_messages(size_t worker)
{
    free(filled(64, (int)worker)); /* the reply */
    free_all(messages, COUNT(messages));
}

/* Never more than 2 MiB is live.  The bound includes the stacks. */
CASE(cross_pool_frees, GLIBC | AUTO)
{
    static struct worker senders[10], receivers[400];
    need_real_kernel("a peak RSS of its own");
    pool_start(senders, COUNT(senders));
    pool_start(receivers, COUNT(receivers));
    for (size_t i = 0; i < 2 * COUNT(receivers); i++) {
        worker_run(&senders[i % COUNT(senders)], send_messages);
        worker_run(&receivers[i % COUNT(receivers)], receive_messages);
    }
    expect_at_most(proc_bytes("/proc/self/status", "VmHWM:") / KIB, 48 * KIB, "KiB at the peak");
}
