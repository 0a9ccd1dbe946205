/* How to get from a stack frame to its caller's, according to .eh_frame. */
#ifndef MCXT_UNWIND_H
#define MCXT_UNWIND_H

#include "site/frame.h"

/*
 * Finds the step out of the frame that `return_address` returns into.  False where there is none
 * to follow: generated code, the outermost frame, a signal frame, an unusual DWARF expression.
 * Takes no lock, does not allocate, and needs under 1 kB of stack.
 */
bool unwind_find_step(uintptr_t return_address, struct frame_step *step);

#endif
