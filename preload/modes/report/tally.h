/* Adding up the ledger's samples and the kernel's view of the pages, for the report at exit. */
#ifndef MCXT_TALLY_H
#define MCXT_TALLY_H

#include "heap/arena.h"
#include "modes/report/kernel.h"
#include "pages/span.h"

/* One site's chunks in one type of one arena.  A row with no chunks is not in use. */
struct tally_row {
    uint32_t site, arena;
    enum policy type;
    uint64_t samples, live_bytes, requested_bytes, pinned_bytes, gap_bytes;
    uint64_t chunks; /* in units of TALLY_CHUNK */
};

#define TALLY_CHUNK 1024

struct tally {
    struct tally_row *rows;
    size_t room, count;
    bool has_overflowed;
    struct page_map page_map;
};

void tally_open(struct tally *tally, struct kernel_figures kernel);
void tally_close(struct tally *tally);

struct block_usage {
    size_t live, resident;
    size_t unused; /* the free space in its resident pages */
    size_t empty;  /* of that, in whole pages */
};

/* Needs its shard's lock. */
struct block_usage tally_block(struct tally *tally, const struct span *span, uint32_t arena,
                               enum policy type);

/* Tells of each large chunk's bytes that are not resident.  Returns jemalloc's that are. */
size_t tally_the_rest(struct tally *tally,
                      void (*absent)(void *argument, uint32_t arena, size_t bytes), void *argument);

#endif
