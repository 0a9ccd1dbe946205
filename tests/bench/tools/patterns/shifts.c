/* Larson and Krishnan's server: a thread replaces random blocks, exits, and leaves them to the
 * next. */
#include "blocks.h"
#include "patterns.h"

struct shift {
    struct table table;
    size_t steps;
};

static void *work_shift(void *inherited)
{
    struct shift *shift = inherited;
    struct table table = shift->table; /* a copy, to share no cache line */
    table_churn(&table, shift->steps, small_size);
    shift->table = table;
    return NULL;
}

static uint64_t run_shifts(struct table table, size_t shifts, size_t steps)
{
    struct shift shift = {table, steps};
    for (size_t i = 0; i < shifts; i++)
        pthread_join(thread_start(work_shift, &shift), NULL);
    return table_drop(&shift.table);
}

/* inherit: 1.5 MB of blocks, which stay in the processor's cache. */
uint64_t inherit(struct worker worker)
{
    struct table table = table_new(share_of(worker, 10000), 6 + worker.index);
    return run_shifts(table, share_of(worker, 360), 50000);
}

/* larson: 190 MB of blocks, so that a block and what the allocator knows of it are both cold. */
uint64_t larson(struct worker worker)
{
    struct table table = table_new(share_of(worker, 1280000), 12 + worker.index);
    for (size_t i = 0; i < table.count; i++)
        table.slots[i] = block_new(small_size(&table.random));
    return run_shifts(table, share_of(worker, 256), 4000);
}
