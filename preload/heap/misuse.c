/* Stopping a program that has misused the heap. */
#include "base/message.h"
#include "heap/block.h"
#include "heap/shard.h"

/*
 * The program's crash handler may allocate, or wait for a thread that does.  So if the fault was
 * found in the middle of a change, we let go of the lock and keep everyone else out for good.
 */
void context_fault(const char *fault, const void *address)
{
    if (gate_is_inside()) {
        gate_close_for_good();
        shard_abandon_lock();
    }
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
