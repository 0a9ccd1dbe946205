/* Runs a pattern on a number of threads, which divide a fixed amount of work among them. */
#ifndef BENCH_WORKERS_H
#define BENCH_WORKERS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_THREADS 256

struct worker {
    unsigned index, count;
};

/* Returns the worker's part of the checksum. */
typedef uint64_t pattern_body(struct worker worker);

/* The shares of all workers add up to `total`. */
static inline size_t share_of(struct worker worker, size_t total)
{
    return total / worker.count + (worker.index < total % worker.count);
}

/* The index of the worker whose blocks this one frees in a round: each of the others in turn. */
static inline unsigned partner_of(struct worker worker, unsigned round)
{
    return worker.count == 1 ? 0 : (worker.index + 1 + round % (worker.count - 1)) % worker.count;
}

/* The caller is the first worker, so that a count of 1 leaves the process without threads. */
uint64_t run_workers(pattern_body *body, unsigned count);

void wait_for_all_workers(void);
pthread_t thread_start(void *(*body)(void *), void *argument);

#endif
