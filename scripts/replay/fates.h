/* What became of each cell's objects, and the lifetime that the shim's classifier gives it. */
#ifndef MCXT_FATES_H
#define MCXT_FATES_H

#include "trace.h"

/*
 * The heap has dropped by `time`, from the top of its last burst.  For each cell: its site,
 * least and most size; the count and bytes born; the bytes live at the top, those of them that are
 * still live at `time`, and all that are live then; the mean milliseconds that the dead lived; and
 * its enum lifetime.
 */
void print_cells(const struct trace *trace, uint32_t time);

#endif
