/* Adding up the heap.  Threads go on running meanwhile, so the sums are of no one instant. */
#ifndef MCXT_SNAPSHOT_H
#define MCXT_SNAPSHOT_H

#include "place/settings.h"

struct block_totals {
    size_t live_bytes;     /* rounding and headers included */
    size_t resident_bytes; /* as heap/residency.h counts them */
    size_t block_bytes;
    size_t roomy_count; /* blocks with some free space */
};

/* Over the blocks of every context.  Large chunks are in pages_usage().  Needs the gate. */
struct block_totals snapshot_blocks(void);

/* Writes the MCXT_STATS report. */
void snapshot_report(const struct settings *settings);

#endif
