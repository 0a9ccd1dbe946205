#include "heap/lender.h"

uint32_t process_fork_count;

void lender_after_fork(void)
{
    process_fork_count++;
}

/*
 * A child that filled the holes in its parent's blocks would copy every page that has one.  So it
 * takes them all for full, until its own frees, which copy pages anyway, have them filed again.
 */
void lender_close_blocks(struct shard *shard)
{
    shard->fork_count = process_fork_count;
    context_switch_block(&shard->context, NULL);
    context_close_blocks(&shard->context);
}

static bool has_listed_room(struct shard *shard)
{
    for (unsigned list = LIST_FULL + 1; list < context_methods(&shard->context)->list_count; list++)
        if (context_lists(&shard->context)[list])
            return true;
    return false;
}

bool lender_enter(struct shard *lender)
{
    if (!atomic_load_explicit(&lender->has_room, memory_order_relaxed) || !shard_try_second(lender))
        return false;
    lender_close_inherited_blocks(lender);
    return true;
}

void lender_leave(struct shard *lender)
{
    if (!has_listed_room(lender))
        atomic_store_explicit(&lender->has_room, false, memory_order_relaxed);
    shard_unlock_second(lender);
}
