#include "site/unwind.h"

#include "base/os.h"
#include "site/cfi.h"
#include "site/loader.h"

#if defined(__x86_64__)
#define NATIVE_REGISTERS CFI_X86_64
#elif defined(__aarch64__)
#define NATIVE_REGISTERS CFI_AARCH64
#else
#error "The DWARF register numbers of this architecture are not known"
#endif

/* Every search of a table starts through the same few pages. */
#define REMEMBERED_PAGES 256

/* Read in the ordinary way, a compiler's tables came to 5% of its RSS. */
static void fault_in_sparingly(const void *address)
{
    static uint32_t seen[REMEMBERED_PAGES];
    uint32_t page = (uint32_t)((uintptr_t)address / os_page_size());
    if (__atomic_exchange_n(&seen[page % REMEMBERED_PAGES], page, __ATOMIC_RELAXED) != page)
        os_fault_in_alone(address);
}

bool unwind_find_step(uintptr_t return_address, struct frame_step *step)
{
    /* After a call that never returns, the return address is in the next function. */
    uintptr_t pc = return_address - 1;

    struct loaded_object object;
    if (!loader_find(pc, &object))
        return false;

    struct image image = loader_image(&object);
    image.before_read = fault_in_sparingly;
    struct frame_description description;
    return eh_frame_find(&image, object.eh_frame_hdr, pc, &description) &&
           cfi_find_step(&description, NATIVE_REGISTERS, pc, step);
}
