/*
 * Learning, from one burst, which sites to keep together in the next.
 *
 * Sites whose objects die at once, die with the burst, or survive for good need only be kept
 * apart, which route.h does.  But where a random few *groups* survive (a player, a document, a
 * connection), slabs spread each survivor over as many pages as it has members, and only
 * allocation order keeps it on one.
 *
 * So when a heap starts to grow again after a drop, it looks at what the drop left.  Slabs that
 * are pinned by scattered survivors, all at the same rate, become the heap's cohort: they
 * allocate in order of birth from one bump context, the stream.  The next look checks the guess.
 *
 * The old slabs' holes are resident, and leaving them unused would raise the peak.  So the
 * stream grows only by as much as the last drop gave back, and then the holes are filled first.
 *
 * All of this belongs to the heap's own thread.
 */
#ifndef MCXT_COHORT_H
#define MCXT_COHORT_H

#include "heap/lane.h"

/* Call with the heap's lock when it starts on a block with this much room. */
void cohort_note_use(struct heap *heap, size_t bytes);

/* For a lane with a stream.  NULL if that is out of memory. */
void *cohort_allocate(struct lane *member, size_t size);

#endif
