/* Sorting free ranges by size, so that one 64-bit word can say which sizes there are. */
#ifndef MCXT_BINS_H
#define MCXT_BINS_H

#include "compiler.h"

#define BIN_COUNT 64

/* A bin for each size under 8, then four to each doubling.  The last takes all the rest. */
MCXT_FAST unsigned bin_of(size_t units)
{
    unsigned shift = highest_bit(units | 4) - 2;
    unsigned bin = shift * 4 + (unsigned)(units >> shift);
    return bin < BIN_COUNT ? bin : BIN_COUNT - 1;
}

/* The least size in a bin. */
MCXT_FAST size_t bin_floor(unsigned bin)
{
    return bin < 4 ? bin : (size_t)(4 + bin % 4) << (bin / 4 - 1);
}

/* Those of the `occupied` bins in which every range is larger than any in `bin`. */
MCXT_FAST uint64_t bins_above(uint64_t occupied, unsigned bin)
{
    return occupied & (~(uint64_t)1 << bin);
}

#endif
