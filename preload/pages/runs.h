/*
 * A pool of free runs of one kind, merged with their neighbours and sorted by size.
 *
 * The address map has a listed run at its first and last page, which is how neighbours find
 * it.  The caller holds the page heap's lock.
 */
#ifndef MCXT_RUNS_H
#define MCXT_RUNS_H

#include "bins.h"
#include "pages/span.h"

struct run_pool {
    enum span_kind kind;
    struct span *filler; /* what the address map has for the other pages of a run */
    struct ring *ages;   /* where its runs queue for eviction; NULL if they are not resident */
    size_t bytes;
    size_t absent_pages; /* with a ledger: of a resident pool's, those that came to it absent */
    uint64_t occupied;
    struct ring bins[BIN_COUNT];
};

/* Takes the span over, and grows it by any neighbours.  The map has `filler` for all of it. */
void runs_add(struct run_pool *pool, struct span *run);
void runs_remove(struct run_pool *pool, struct span *run);

/* The best fit, or NULL. */
struct span *runs_find(struct run_pool *pool, size_t size, size_t alignment);
struct span *runs_largest(struct run_pool *pool);

/* The pool's run that starts at `address`, or NULL. */
struct span *runs_starting_at(const struct run_pool *pool, const char *address);

/* Makes a run start at a multiple of `alignment`, by splitting it.  Needs a spare record. */
void runs_align(struct run_pool *pool, struct span *run, size_t alignment);

/* Takes the first `size` bytes of a run, and returns their address.  The run may be gone after. */
char *runs_cut(struct run_pool *pool, struct span *run, size_t size);

/*
 * After `size` bytes have left the pool: how many of them to count as absent.  Which pages are is
 * not kept, so each taker gets its share, and the sum is right once the pool has turned over.
 */
static inline size_t runs_take_absent(struct run_pool *pool, size_t size)
{
    if (likely(!pool->absent_pages))
        return 0;
    size_t pages = pool->absent_pages * (size / BLOCK_UNIT) / ((pool->bytes + size) / BLOCK_UNIT);
    pool->absent_pages -= pages;
    return pages * BLOCK_UNIT;
}

/*
 * Allocating or freeing a record may take a system call, which must not be made under the lock.  So
 * records that are no longer needed are kept, to be used again or freed once the lock is released.
 */
void runs_keep_record(struct span *record);
bool runs_lack_records(void);

/* Zeroed, or NULL. */
struct span *runs_spare_record(void);

/* A list through `link.next`, for the caller to free. */
struct span *runs_take_surplus_records(void);

#endif
