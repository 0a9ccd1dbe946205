/* Memory that is no longer needed goes back, although the threads that used it make no call. */
#include "support.h"

#define REQUEST_BYTES (64 * KIB)
#define SMALLEST_OBJECT 16

/* Allocates about REQUEST_BYTES in objects of one size, and frees them all. */
static void serve_request(size_t site, size_t size)
{
    static void *objects[REQUEST_BYTES / SMALLEST_OBJECT];
    size_t count = REQUEST_BYTES / size;
    for (size_t i = 0; i < count; i++)
        objects[i] = memset(malloc_at_site(site, size), 1, size);
    free_all(objects, count);
}

static void use_every_site(size_t worker)
{
    (void)worker;
    for (size_t request = 0; request < (size_t)2 * SITE_COUNT; request++)
        serve_request(request, 32 + 16 * ((request * 7 + request / SITE_COUNT) % 8));
}

CASE(idle_threads_many_sites, GLIBC | AUTO)
{
    static struct worker pool[32];
    pool_start(pool, COUNT(pool));
    pool_run_in_turn(pool, COUNT(pool), use_every_site);
    malloc_trim(0);
    expect_resident_at_most(32 * MIB);
}

static void fault_in_stack(size_t worker)
{
    char depth[32 * KIB];
    explicit_bzero(depth, sizeof depth);
    (void)worker;
}

/* Each doubling of the size, from 16 bytes to 64 KiB, is as likely as any other. */
static void use_many_sites_and_sizes(size_t worker)
{
    for (size_t request = 0; request < 128; request++) {
        size_t least = (size_t)SMALLEST_OBJECT << random_between(0, 11);
        serve_request(worker + request * 7, random_between(least, 2 * least));
    }
}

/* Nothing is live, and nobody calls malloc_trim().  The stacks are resident before the start. */
CASE(sleeping_threads_hold_little, AUTO)
{
    static struct worker pool[1000];
    const size_t bound = 64 * KIB;
    pool_start(pool, COUNT(pool));
    pool_run_in_turn(pool, COUNT(pool), fault_in_stack);

    /* A heap that is far over the bound is stopped before it takes gigabytes. */
    size_t before = resident_bytes(), used = 0, held = 0;
    while (used < COUNT(pool) && held < 8 * bound * COUNT(pool)) {
        pool_run_in_turn(pool + used, 50, use_many_sites_and_sizes);
        used += 50;
        size_t now = resident_bytes();
        held = now > before ? now - before : 0;
    }
    expect_at_most(held / used, bound, "bytes for each sleeping thread");
}

/* Four documents, each a text of 8 MiB and 16 MiB of nodes. */
static void parse_documents(size_t worker)
{
    for (int document = 0; document < 4; document++) {
        void *text = filled(8 * MIB, (int)worker), *nodes[512];
        fill_all(nodes, COUNT(nodes), 32 * KIB);
        free_all(nodes, COUNT(nodes));
        free(text);
    }
}

static void spike_on_each_thread(void)
{
    static struct worker pool[8];
    pool_start(pool, COUNT(pool));
    for (size_t i = 0; i < COUNT(pool); i++) {
        worker_run(&pool[i], parse_documents);
        usleep(150 * 1000);
    }
}

/* For two seconds after the spikes, another thread only answers small health checks. */
CASE(trickle_after_spikes, AUTO)
{
    spike_on_each_thread();
    for (int check = 0; check < 20; check++) {
        for (int i = 0; i < 8; i++)
            free(filled(64, 1));
        usleep(100 * 1000);
    }
    expect_resident_at_most(12 * MIB);
}

/* With no call at all, only a thread of the allocator's can return the pages. */
CASE(idle_after_spikes, AUTO, "MCXT_BACKGROUND=1")
{
    spike_on_each_thread();
    sleep(2);
    expect_resident_at_most(12 * MIB);
}
