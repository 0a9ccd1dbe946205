#include "heap/call_cache.h"

/* It takes 8 KiB, so a thread gets it only once this many calls have been offered. */
#define CALLS_TO_EARN 1024

static MCXT_SLOW bool create(struct thread_cache *cache)
{
    cache->calls_uncached = 0;
    if (!gate_enter())
        return false;
    cache->calls[1] = meta_alloc(META_MAX_SIZE);
    cache->calls[0] = cache->calls[1] ? meta_alloc(META_MAX_SIZE) : NULL;
    if (!cache->calls[0])
        call_cache_drop(cache);
    gate_leave();
    return cache->calls[0];
}

void call_cache_add(struct thread_cache *cache, const struct recent_call *call)
{
    if (!cache->calls[0] && (++cache->calls_uncached < CALLS_TO_EARN || !create(cache)))
        return;
    size_t set = call_set(call->size, (struct frame){.pc = call->pc, .sp = call->sp});
    cache->calls[1][set] = cache->calls[0][set];
    cache->calls[0][set] = *call;
}

void call_cache_drop(struct thread_cache *cache)
{
    for (size_t way = 0; way < CALL_WAYS; way++) {
        if (cache->calls[way])
            meta_free(cache->calls[way]);
        cache->calls[way] = NULL;
    }
    cache->calls_uncached = 0;
}
