/*
 * The gate is what a thread passes before it takes any lock of the shim's, and unlike a lock it can
 * refuse.  A thread that is refused must manage without locks.  There are three reasons to refuse:
 *
 *   - The thread is inside already.  It has come back to malloc from a hook on munmap(), or from a
 *     signal handler.  A hit in the thread cache does not pass the gate, so as on glibc a handler
 *     that interrupts one must not allocate.
 *   - Another thread is forking.  The child must not inherit a lock that is held, so a fork waits
 *     until nobody is inside.  But after the fork handlers glibc goes on to take locks of its own:
 *     those of the handlers' list, NSS, popen, stdio and abort.  It allocates under some of them,
 *     so a thread that waited for the end of the fork could be what the fork is waiting for.
 *   - The heap has been found damaged, and the program's crash handler is running.
 */
#ifndef MCXT_GATE_H
#define MCXT_GATE_H

#include <stdatomic.h>

#include "base/glibc.h"
#include "base/os.h"

/*
 * Most forks are over in this time, so most threads just wait.  One that the fork is waiting for
 * delays it by this much for each call that it makes.
 */
#define GATE_SHORT_WAIT_MS 1

/* For work that has no way round the gate, and is left undone if it is refused. */
#define GATE_LONG_WAIT_MS 2000

/* The calling thread's standing.  Only this header and gate.c use it. */
struct gate_pass {
    bool is_inside;
    bool is_counted; /* which it need not be while it is the only thread */
    uint8_t counter; /* its own, plus 1; or 0 before it has one */
    uint8_t forks;   /* that it is in the middle of */
    bool has_closed; /* the gate, for its fork */
    bool is_alone;   /* and all other threads have left */
};

extern THREAD_LOCAL struct gate_pass gate_pass;

enum gate_state {
    GATE_OPEN,
    GATE_FORKING,
    GATE_CLOSED_FOR_GOOD
};

extern MCXT_HIDDEN _Atomic uint32_t gate_state;

bool gate_enter_counted(unsigned wait_ms);
void gate_leave_counted(void);

/* False if the thread is refused. */
MCXT_FAST bool gate_enter_within(unsigned wait_ms)
{
    if (unlikely(gate_pass.is_inside))
        return false;
    if (process_has_threads() || atomic_load_explicit(&gate_state, memory_order_relaxed))
        return gate_enter_counted(wait_ms);
    gate_pass.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

MCXT_FAST bool gate_enter(void)
{
    return gate_enter_within(GATE_SHORT_WAIT_MS);
}

MCXT_FAST void gate_leave(void)
{
    if (gate_pass.is_counted)
        gate_leave_counted();
    atomic_signal_fence(memory_order_seq_cst);
    gate_pass.is_inside = false;
}

MCXT_FAST bool gate_is_inside(void)
{
    return gate_pass.is_inside;
}

/* Only a hint, since a fork may start at any moment. */
MCXT_FAST bool gate_is_open_to_caller(void)
{
    return !gate_pass.is_inside &&
           atomic_load_explicit(&gate_state, memory_order_relaxed) == GATE_OPEN;
}

/* For a thread that is inside: a number that few others have. */
MCXT_FAST uint8_t gate_thread_number(void)
{
    return gate_pass.counter;
}

/* Returns once no other thread is inside.  Until gate_after_fork(), the caller is refused too. */
void gate_before_fork(void);
void gate_after_fork(bool in_child);

/* For a thread that is inside, and will never leave. */
void gate_close_for_good(void);

#endif
