/*
 * Stack frames, and the step from one to its caller's.
 *
 * A step is plain data, so any cache may keep a copy of one.  The copy holds until a library is
 * unloaded, and taking it with frame_step_out() never faults.
 */
#ifndef MCXT_FRAME_H
#define MCXT_FRAME_H

#include "base/os.h"

/* A function's registers as they will be when the call that it is making returns. */
struct frame {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

/* The frame of the function that called this one, which must not be inlined itself. */
#define CALLER_FRAME()                                                                             \
    ((struct frame){.pc = (uintptr_t)__builtin_return_address(0),                                  \
                    .sp = (uintptr_t)__builtin_dwarf_cfa(),                                        \
                    .fp = *(const uintptr_t *)__builtin_frame_address(0)})

/* A larger frame is more likely a mistake in the tables than a real one. */
#define UNWIND_MAX_FRAME MIB

enum step_flag {
    /* `cfa_offset` counts from fp, and not from sp. */
    STEP_FROM_FP = 1 << 0,
    /*
     * With STEP_FROM_FP.  The function realigned its stack, so its frame has no fixed size: the
     * CFA is stored at `cfa_offset` from fp, and the caller's fp at fp itself.
     */
    STEP_REALIGNED = 1 << 1,
    /* The caller's fp is unknown, so no step can start from it until another reloads it. */
    STEP_LOSES_FP = 1 << 2,
    /* The step may be wrong, so it must read only what is known to be mapped. */
    STEP_UNTRUSTED = 1 << 3,
    /* There is no way out of this frame, or none is wanted. */
    STEP_NONE = 1 << 4,
};

/*
 * The canonical frame address (CFA) is the caller's sp.  All the offsets are multiples of the word
 * size, and the saved words lie between sp and the CFA.
 */
struct frame_step {
    int32_t cfa_offset;
    int16_t pc_offset; /* from the CFA to the return address */
    int16_t fp_offset; /* from the CFA to the caller's fp; 0 if fp still holds that */
    uint8_t flags;
};

/* On aarch64 a saved return address may carry a signature in its upper bits. */
MCXT_FAST uintptr_t without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which does nothing on a CPU that cannot sign */
    return link;
#else
    return return_address;
#endif
}

/* The slot belongs to another function's frame, which a sanitizer may have fenced off. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t stack_word(uintptr_t slot)
{
    return *(const uintptr_t *)slot;
}

/* Whether `address` could be in a frame that reaches down to `bottom`. */
MCXT_FAST bool frame_can_span(uintptr_t bottom, uintptr_t address)
{
    return address - bottom <= UNWIND_MAX_FRAME && address % sizeof(uintptr_t) == 0;
}

/* The page just below sp is mapped: it has the last frame, or the step out of that checked it. */
MCXT_FAST bool frame_can_read(const struct frame *frame, uintptr_t slot, bool may_ask)
{
    return (slot ^ (frame->sp - 1)) < OS_SMALLEST_PAGE ||
           (may_ask && os_is_readable((const void *)slot));
}

/* The CFA, or 0 if the frame does not fit the step. */
MCXT_FAST uintptr_t frame_cfa(const struct frame *frame, const struct frame_step *step,
                              unsigned flags, bool may_ask)
{
    if (!(flags & STEP_FROM_FP))
        return frame->sp + (uintptr_t)step->cfa_offset;
    if (!frame_can_span(frame->sp, frame->fp))
        return 0;
    uintptr_t address = frame->fp + (uintptr_t)step->cfa_offset;
    if (likely(!(flags & STEP_REALIGNED)))
        return address;

    if (address < frame->sp || (flags & STEP_UNTRUSTED && !frame_can_read(frame, address, may_ask)))
        return 0;
    uintptr_t cfa = stack_word(address);
    return frame_can_span(frame->fp - (uintptr_t)step->pc_offset, cfa) ? cfa : 0;
}

/* `may_ask` allows a system call to find out whether an untrusted step stays on the stack. */
MCXT_FAST bool frame_take_step(struct frame *frame, const struct frame_step *step, unsigned flags,
                               bool may_ask)
{
    uintptr_t cfa = frame_cfa(frame, step, flags, may_ask);
    if (flags && unlikely(!cfa))
        return false;

    bool is_realigned = flags & STEP_REALIGNED;
    bool has_fp = is_realigned || step->fp_offset != 0;
    uintptr_t pc_slot = cfa + (uintptr_t)step->pc_offset;
    uintptr_t fp_slot = is_realigned ? frame->fp : cfa + (uintptr_t)step->fp_offset;
    if (unlikely(flags & STEP_UNTRUSTED) && !(frame_can_read(frame, cfa - sizeof cfa, may_ask) &&
                                              frame_can_read(frame, pc_slot, may_ask) &&
                                              (!has_fp || frame_can_read(frame, fp_slot, may_ask))))
        return false;

    frame->pc = without_signature(stack_word(pc_slot));
    frame->sp = cfa;
    if (has_fp)
        frame->fp = stack_word(fp_slot);
    else if (flags & STEP_LOSES_FP)
        frame->fp = 0;
    return true;
}

/* Moves `frame` to its caller's.  False, with `frame` as it was, if that cannot be done. */
MCXT_FAST bool frame_step_out(struct frame *frame, const struct frame_step *step, bool may_ask)
{
    /* Nearly every step is one of the first two, in which the other tests fold away. */
    unsigned flags = step->flags;
    if (likely(flags == 0))
        return frame_take_step(frame, step, 0, false);
    if (likely(flags == STEP_FROM_FP))
        return frame_take_step(frame, step, STEP_FROM_FP, false);
    return !(flags & STEP_NONE) && frame_take_step(frame, step, flags, may_ask);
}

#endif
