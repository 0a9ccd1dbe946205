#include "base/lock.h"

/* A few times as long as a critical section, and far less than going to sleep takes. */
#define SPINS 128

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* "yield" takes no time on most cores */
#endif
}

bool lock_spin(struct lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        relax();
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == LOCK_FREE && lock_try(lock))
            return true;
    }
    return false;
}

void lock_sleep(struct lock *lock)
{
    while (atomic_exchange_explicit(&lock->state, LOCK_CONTENDED, memory_order_acquire) !=
           LOCK_FREE)
        os_wait(&lock->state, LOCK_CONTENDED);
}
