/* The input is a segment that starts with .eh_frame_hdr. */
#include "fuzz.h"
#include "site/cfi.h"

#define TABLE_OFFSET 12
#define MAX_FUNCTIONS 32

static bool is_in_frame(int offset, const struct frame_step *step)
{
    return offset < 0 && -offset <= step->cfa_offset && offset % 8 == 0;
}

static void look_up(const struct image *image, uintptr_t table, uintptr_t pc,
                    struct cfi_registers registers)
{
    struct frame_description description;
    struct frame_step step;

    if (!eh_frame_find(image, table, pc, &description) ||
        !cfi_find_step(&description, registers, pc, &step))
        return;
    if (step.flags & STEP_REALIGNED) {
        assert(step.flags & STEP_FROM_FP && step.pc_offset == -8 && step.cfa_offset % 8 == 0);
        assert(step.cfa_offset < 0 && step.cfa_offset >= -(int)UNWIND_MAX_FRAME);
        return;
    }
    assert((size_t)step.cfa_offset <= UNWIND_MAX_FRAME && step.cfa_offset % 8 == 0);
    assert(is_in_frame(step.pc_offset, &step));
    assert(step.fp_offset == 0 ||
           (is_in_frame(step.fp_offset, &step) && !(step.flags & STEP_LOSES_FP)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Elf64_Phdr segment = {.p_type = PT_LOAD, .p_flags = PF_R, .p_filesz = size};
    struct image image = {.bias = (uintptr_t)data, .segments = &segment, .segment_count = 1};
    struct bytes table = bytes_of(data, size);

    /* Addresses near those that the table lists, since any other finds nothing. */
    bytes_take(&table, TABLE_OFFSET);
    for (int i = 0; i < MAX_FUNCTIONS && (i == 0 || !table.failed); i++) {
        uintptr_t function = image.bias + (uintptr_t)BYTES_READ(&table, int32_t);
        bytes_take(&table, sizeof(int32_t));
        if (i == 0)
            look_up(&image, 0, function, CFI_X86_64); /* without the table */
        /* If the table is broken each look-up scans the whole input, so give up early. */
        struct frame_description description;
        if (!eh_frame_find(&image, image.bias, function, &description))
            break;
        for (uintptr_t offset = 0; offset < 1000; offset = offset * 4 + 3) {
            look_up(&image, image.bias, function + offset, CFI_X86_64);
            look_up(&image, image.bias, function + offset, CFI_AARCH64);
        }
    }
    return 0;
}
