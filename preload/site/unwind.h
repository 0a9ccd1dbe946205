/* How to get from a stack frame to its caller's, according to .eh_frame. */
#ifndef MCXT_UNWIND_H
#define MCXT_UNWIND_H

#include "compiler.h"

/* A function's registers as they will be when the call that it is making returns. */
struct frame {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

/* A larger frame is more likely a mistake in the tables than a real one. */
#define UNWIND_MAX_FRAME MIB

/*
 * The canonical frame address is `cfa_offset` past sp, or past fp if `from_fp`, and is
 * the caller's sp.  The other two offsets count from it.  All three are multiples of
 * the word size, and the saved words lie between the base register and that address.
 * On aarch64 the saved return address may be signed.
 */
struct frame_step {
    int32_t cfa_offset;
    int16_t pc_offset; /* where the return address is saved */
    int16_t fp_offset; /* where the caller's fp is saved; 0 if fp still holds it */
    bool from_fp;
    bool fp_lost; /* the caller's fp is unknown: follow no `from_fp` step until one reloads it */
};

/*
 * Finds the step out of the frame that `return_address` returns into.  False where there
 * is none to trust: generated code, the outermost frame, a signal frame, a DWARF
 * expression.  Takes no lock, does not allocate, and needs under 1 kB of stack.
 */
bool unwind_find_step(uintptr_t return_address, struct frame_step *step);

#endif
