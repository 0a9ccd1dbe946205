/* What the learner has concluded: which sites' chunks are in the cohort, in which bands of size. */
#ifndef MCXT_LESSON_H
#define MCXT_LESSON_H

#include "site/site_tree.h"

/*
 * A bump has no smaller chunk.  A larger one pins little more than its own pages, and passes over
 * so many holes that the peak rises by a twentieth.
 */
#define LEAST_GROUPED 32
#define MOST_GROUPED KIB
#define SIZE_BANDS 12

MCXT_FAST bool has_band(size_t size)
{
    return size - LEAST_GROUPED <= MOST_GROUPED - LEAST_GROUPED;
}

/* From 1.  There are two bands to a doubling. */
MCXT_FAST unsigned size_band(size_t size)
{
    unsigned log2 = highest_bit(size - 1);
    return 2 * (log2 - highest_bit(LEAST_GROUPED / 2)) + (unsigned)((size - 1) >> (log2 - 1) & 1);
}

/* A bit for each band that is in some site's `cohort_bands`. */
extern MCXT_HIDDEN _Atomic uint16_t lesson_bands;

MCXT_FAST bool bands_have(unsigned bands, size_t size)
{
    return unlikely(bands) && has_band(size) && bands >> size_band(size) & 1;
}

/* `site` is NULL for one that the tree lacks. */
MCXT_FAST bool lesson_has(const struct site_node *site, size_t size)
{
    return site &&
           bands_have(atomic_load_explicit(&site->cohort_bands, memory_order_relaxed), size);
}

/* From a survey that is not empty, after a drop from that top.  It takes survey_lock. */
void lesson_draw(size_t top_bytes);

/* The last drop has been judged for good.  This and that are for one thread at a time. */
void lesson_start_burst(void);

#endif
