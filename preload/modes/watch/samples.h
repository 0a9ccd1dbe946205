/*
 * Sampling live chunks by address: those that cover a multiple of POINT_STRIDE.
 *
 * So a chunk is sampled in proportion to its size, and both malloc and free can tell by arithmetic
 * alone.  Each point has a slot that only the holder of its chunk writes, so neither takes a lock.
 */
#ifndef MCXT_SAMPLES_H
#define MCXT_SAMPLES_H

#include "compiler.h"
#include "pages/ledger_format.h"

struct sample {
    uint32_t site;
    uint32_t space; /* 0 if there is no sample */
    uint32_t slack;
};

/* The number of the first point at or after an address. */
MCXT_FAST uintptr_t point_after(const void *address)
{
    return ((uintptr_t)address + POINT_STRIDE - 1) / POINT_STRIDE;
}

/* A chunk is sampled if its space is more than this. */
MCXT_FAST size_t point_lead(const void *chunk)
{
    return point_after(chunk) * POINT_STRIDE - (uintptr_t)chunk;
}

/*
 * Whether point_lead(chunk) < space, for a space under the stride.  The product's low word is how
 * far the chunk's last byte lies past a point, as a fraction of the stride, and is exact under
 * 2^51.
 */
MCXT_FAST bool covers_point(const void *chunk, size_t space)
{
    const uint64_t step = UINT64_MAX / POINT_STRIDE + 1;
    return ((uintptr_t)chunk + space - 1) * step < space * step;
}

/* Both need a ledger.  The first needs the gate, and the second takes any pointer. */
void sample_note(const void *chunk, struct sample sample);
void sample_forget(const void *chunk);

struct sample sample_at(uintptr_t point);

#endif
