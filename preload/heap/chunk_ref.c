#include "heap/chunk_ref.h"

#include "base/message.h"

void context_fault(const char *fault, const void *address)
{
    message_fatal("%s: %p", fault, address);
}

void chunk_misused(enum chunk_state state, const void *pointer)
{
    if (state == CHUNK_IS_FREE)
        context_fault("double free or use after free", pointer);
    if ((uintptr_t)pointer % CHUNK_ALIGNMENT != 0)
        context_fault("invalid pointer (misaligned)", pointer);
    context_fault("invalid pointer (not the start of a live allocation)", pointer);
}
