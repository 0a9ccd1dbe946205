#include "site/unwind.h"

#include "site/cfi.h"
#include "site/loader.h"

#if defined(__x86_64__)
#define NATIVE_REGISTERS CFI_X86_64
#elif defined(__aarch64__)
#define NATIVE_REGISTERS CFI_AARCH64
#else
#error "The DWARF register numbers of this architecture are not known"
#endif

bool unwind_find_step(uintptr_t return_address, struct frame_step *step)
{
    /* After a call that never returns, the return address is in the next function. */
    uintptr_t pc = return_address - 1;

    struct loaded_object object;
    if (!loader_find(pc, &object) || object.eh_frame_hdr == 0)
        return false;

    struct image image = loader_image(&object);
    struct frame_description description;
    return eh_frame_find(&image, object.eh_frame_hdr, pc, &description) &&
           cfi_find_step(&description, NATIVE_REGISTERS, pc, step);
}
