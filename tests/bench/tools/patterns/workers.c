#include "workers.h"

#include <err.h>
#include <errno.h>

struct job {
    pattern_body *body;
    struct worker worker;
    pthread_t thread;
    uint64_t sum;
};

static pthread_barrier_t barrier;

pthread_t thread_start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, argument);
    if (errno)
        err(1, "pthread_create");
    return thread;
}

void wait_for_all_workers(void)
{
    pthread_barrier_wait(&barrier);
}

/* Without the wait, a short job could be over before the last thread has started. */
static void *run_job(void *argument)
{
    struct job *job = argument;
    wait_for_all_workers();
    job->sum = job->body(job->worker);
    return NULL;
}

uint64_t run_workers(pattern_body *body, unsigned count)
{
    static struct job jobs[MAX_THREADS];
    pthread_barrier_init(&barrier, NULL, count);
    for (unsigned i = 0; i < count; i++)
        jobs[i] = (struct job){.body = body, .worker = {i, count}};
    for (unsigned i = 1; i < count; i++)
        jobs[i].thread = thread_start(run_job, &jobs[i]);
    run_job(&jobs[0]);

    uint64_t sum = jobs[0].sum;
    for (unsigned i = 1; i < count; i++) {
        pthread_join(jobs[i].thread, NULL);
        sum += jobs[i].sum;
    }
    return sum;
}
