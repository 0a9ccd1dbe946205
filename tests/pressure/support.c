#include "support.h"

#include <sys/resource.h>

void expect_at_most(size_t figure, size_t bound, const char *what)
{
    expect(figure <= bound, "%zu %s, bound %zu\n", figure, what, bound);
    if (getenv("TEST_FIGURES"))
        fprintf(stderr, "%zu %s, bound %zu\n", figure, what, bound);
}

void expect_resident_at_most(size_t bound)
{
    expect_at_most(resident_bytes() / KIB, bound / KIB, "KiB resident");
}

size_t page_faults(void)
{
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0);
    return (size_t)usage.ru_minflt;
}

size_t page_size(void)
{
    return (size_t)getpagesize();
}

size_t random_between(size_t low, size_t high)
{
    static unsigned short state[3] = {1, 2, 3};
    return low + (size_t)nrand48(state) % (high - low + 1);
}

void shuffle(void **items, size_t count)
{
    for (size_t i = count - 1; i > 0; i--) {
        size_t other = random_between(0, i);
        void *item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

static void *serve_jobs(void *argument)
{
    struct worker *self = argument;
    while (sem_wait(&self->start) == 0) {
        self->job(self->number);
        sem_post(&self->done);
    }
    return NULL;
}

void pool_start(struct worker *pool, size_t count)
{
    /* Far below the size of a huge page, which would make a whole stack resident. */
    pthread_attr_t small_stack;
    require(pthread_attr_init(&small_stack) == 0);
    require(pthread_attr_setstacksize(&small_stack, 256 * KIB) == 0);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        pool[i].number = i;
        require(sem_init(&pool[i].start, 0, 0) == 0 && sem_init(&pool[i].done, 0, 0) == 0);
        require(pthread_create(&thread, &small_stack, serve_jobs, &pool[i]) == 0);
    }
}

void worker_run(struct worker *worker, void (*job)(size_t number))
{
    worker->job = job;
    require(sem_post(&worker->start) == 0 && sem_wait(&worker->done) == 0);
}

void pool_run_in_turn(struct worker *pool, size_t count, void (*job)(size_t number))
{
    for (size_t i = 0; i < count; i++)
        worker_run(&pool[i], job);
}
