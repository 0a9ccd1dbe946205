/* Finds and decodes the .eh_frame records of a function, as the Linux Standard Base has them. */
#ifndef MCXT_EH_FRAME_H
#define MCXT_EH_FRAME_H

#include "site/image.h"

/* A frame description entry (FDE) together with its common information entry (CIE). */
struct frame_description {
    uintptr_t start; /* of the function */
    uint64_t size;
    uint64_t code_factor;
    uint64_t data_factor; /* in two's complement */
    uint64_t return_register;
    struct bytes common_instructions;
    struct bytes instructions;
};

/*
 * False if nothing describes `pc`, the records are malformed, or it is in a signal frame.
 * `eh_frame_hdr` is 0 if the image has none.
 */
bool eh_frame_find(const struct image *image, uintptr_t eh_frame_hdr, uintptr_t pc,
                   struct frame_description *description);

#endif
