/* Runs DWARF call frame instructions, for just the registers that a stack walk needs. */
#ifndef MCXT_CFI_H
#define MCXT_CFI_H

#include "site/eh_frame.h"
#include "site/frame.h"

/* An architecture's DWARF register numbers. */
struct cfi_registers {
    uint8_t sp;
    uint8_t fp;
};

#define CFI_X86_64 ((struct cfi_registers){.sp = 7, .fp = 6})
#define CFI_AARCH64 ((struct cfi_registers){.sp = 31, .fp = 29})

/* The step that holds at `pc`; false unless it is one that frame.h promises. */
bool cfi_find_step(const struct frame_description *description, struct cfi_registers registers,
                   uintptr_t pc, struct frame_step *step);

#endif
